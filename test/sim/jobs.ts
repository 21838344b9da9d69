// Scenarios with background work, and with classes that the app names late.
import { Job } from '../../src/engine/jobs.ts';
import { compute, fixed, inTurn, lognormal, Pool, seen, steady, wait } from './services.ts';
import { critical, World } from './world.ts';

const CLIENT = { timeoutMs: 3000 };
const inBackground = (time) => (replica, done) => {
  replica.burnInBackground(time());
  done();
};

/** Work of `ms` on the loop, at once or after a wait, or on a seen pool of ten. */
function resourceOf(world, resource) {
  const servers = new Pool(world, 10);
  const through = seen('db', 10);
  const query = (ms) => through((replica, done) => servers.use(() => replica.post(done), lognormal(world, ms, 0.3)));
  const onLoop = (ms, burn) => burn(lognormal(world, ms, 0.3));
  return {
    loop: { size: 1, work: onLoop },
    afterAwait: { size: 1, work: (ms, burn) => inTurn(wait(steady(world, 20)), onLoop(ms, burn)) },
    pool: { size: 10, work: query },
  }[resource];
}

/**
 * Requests ask for `load` of a resource, beside a worker with an endless backlog and `workers` jobs at once. `jobs` is
 * the share that those got of what the requests left.
 */
export function backlog(options, { resource, ms, jobMs, workers = 20, load = 0.6, marked = true }) {
  const world = new World(options);
  const [replica] = world.replicas;
  const { size, work } = resourceOf(world, resource);
  const [handle, perform] = [work(ms, compute), work(jobMs, inBackground)];
  const [from, to] = [4000, 14_000];
  let done = 0;
  function next() {
    const finished = () => {
      if (world.clock.time >= from && world.clock.time < to) done++;
      if (world.clock.time < to) wait(fixed(0.3))(replica, next);
    };
    if (!marked) return perform(replica, finished, {});
    const job = new Job(() => perform(replica, () => (replica.engine.jobs.finish(job), finished()), { job }));
    replica.engine.jobs.add(job);
  }
  world.clock.after(2000, () => Array.from({ length: workers }, () => replica.post(next)));
  const mix = [
    { share: 0.1, path: '/critical/work', handle },
    { share: 0.9, path: '/normal/work', handle },
  ];
  world.offer((load * size * 1000) / ms, to, mix, CLIENT);
  world.pass(CLIENT.timeoutMs);
  const { served, goodput } = world.score(2000, to, { onTimeMs: 1500 });
  const used = (done * jobMs) / (size * (to - from));
  return {
    world,
    served,
    goodput: (goodput * ms) / (1000 * size),
    p99: world.score(from, to).p99,
    critical: world.score(from, to, { only: critical }).served,
    jobs: used / Math.max(0.01, 1 - load),
    done,
  };
}

/** A service that keeps up, though a timer of its own blocks the loop for 350 ms in every 800. */
export function pauses(options) {
  const world = new World(options);
  const [replica] = world.replicas;
  const block = () => {
    replica.loop.after(800, block);
    replica.burnInBackground(350);
  };
  replica.loop.after(800, block);
  world.offer(400, 8000, [{ share: 1, path: '/work', handle: inTurn(wait(fixed(20)), compute(fixed(1))) }]);
  world.pass(5000);
  return { world, ...world.score(0, Infinity) };
}

/**
 * Every request is one POST, and looks up its session before it names its class. `paying` is the share of the capacity
 * that critical requests ask for, and `silent` the share of the others that never name one.
 */
export function lateClass(options, { resource, ms, paying = 0.3, load = 3, silent = 0 }) {
  const world = new World({ routes: [{ match: '/graphql', priority: 'deferred' }], ...options });
  const { size, work } = resourceOf(world, resource);
  const operation = work(ms, compute);
  const kind = (share, priority) => ({
    share,
    path: '/graphql',
    priority,
    handle: inTurn(inTurn(compute(fixed(0.1)), wait(fixed(1))), (replica, done, context) => {
      if (!priority) return operation(replica, done, context);
      context.deferral.admit(priority, undefined, replica.loop.now(), (refusal) => {
        const rank = priority === 'critical' ? 1 : 4;
        // As after an await, the work follows once the agent has returned.
        replica.loop.defer(() => (refusal ? done(false) : operation(replica, done, { ...context, rank })));
      });
    }),
  });
  const others = 1 - paying / load;
  const mix = [kind(paying / load, 'critical'), kind(others * (1 - silent), 'low'), kind(others * silent, undefined)];
  const capacity = (1000 * size) / ms;
  world.offer(capacity / 2, 3000, mix, CLIENT);
  world.offer(load * capacity, 10_000, mix, CLIENT);
  world.pass(CLIENT.timeoutMs);
  const vital = world.score(3000, 13_000, { only: (call) => call.kind === mix[0] });
  const { inFlight, queued, traffic } = world.replicas[0].engine.snapshot();
  return {
    world,
    critical: vital.served,
    criticalP99: vital.p99,
    goodput: world.score(4000, 13_000, { onTimeMs: 1000 }).goodput / capacity,
    left: inFlight + queued,
    miscounted: traffic.reduce((sum, { offered }) => sum + offered, 0) - world.calls.length,
  };
}
