// Scenarios in which it matters who is refused.
import { compute, fixed, inTurn, Pool, seen, steady, wait } from './services.ts';
import { World } from './world.ts';

const CLIENT = { timeoutMs: 1000 };

/** Each replica serves `1000 / costMs` requests a second, on its loop or through a pool of its own. */
function service(world, resource, costMs) {
  const pools = new Map(world.replicas.map((replica) => [replica, new Pool(world, 10, steady(world, 10 * costMs))]));
  const query = (replica, done) => pools.get(replica).handler(replica, done);
  return { loop: compute(steady(world, costMs - 0.06)), unseen: query, pool: seen('db', 10)(query) }[resource];
}

const NAMED_BY = {
  key: (name) => ({ headers: { 'x-api-key': name } }),
  proxy: (name) => ({ headers: { 'x-forwarded-for': `${name}, 10.0.0.1` } }),
};

/**
 * Visitors make `steps` of requests at once, think in between, and leave at the first refusal. `hog` is what one more
 * caller asks for, in capacities. `whole` is the share of the capacity that went to whole visits.
 */
export function visits(options, parameters) {
  const { resource = 'loop', costMs = 2, replicas = 1, load = 3, steps = [1, 4, 1], thinkMs = 150 } = parameters;
  const { namedBy = 'key', hog = 0, hogNamedBy = namedBy, ms = 10_000 } = parameters;
  const world = new World({ replicas, ...options });
  const handle = service(world, resource, costMs);
  const capacity = (1000 * replicas) / costMs;
  const requests = steps.reduce((sum, count) => sum + count);
  const [from, to] = [4000, 4000 + ms];
  const all = [];
  let sent = 0;

  function visit() {
    const kind = { path: '/normal/page', handle, ...NAMED_BY[namedBy](`visitor-${all.length}`) };
    const one = { at: world.clock.time, whole: false };
    const step = (index) => {
      if (index === steps.length) return (one.whole = true);
      let left = steps[index];
      const afterwards = ({ status }) =>
        status === 200 && --left === 0 && world.clock.after(thinkMs, () => step(index + 1));
      for (let count = left; count > 0; count--)
        world.send(kind, { ...CLIENT, afterwards, replica: sent++ % replicas });
    };
    all.push(one);
    step(0);
  }
  const greedy = () => {
    // A caller that makes up visitors has an address of its own.
    const name =
      hogNamedBy === 'invention'
        ? { address: '10.9.9.9', ...NAMED_BY.proxy(String(world.random())) }
        : NAMED_BY[hogNamedBy]('hog');
    world.send({ path: '/normal/page', handle, ...name }, CLIENT);
  };

  world.repeat((0.5 * capacity) / requests, 2000, visit);
  world.pass(2000);
  const overloadMs = to - 2000 + steps.length * (thinkMs + 200);
  world.repeat((load * capacity) / requests, overloadMs, visit);
  if (hog > 0) world.repeat(hog * capacity, overloadMs, greedy);
  world.pass(overloadMs + 5000);
  const judged = all.filter(({ at }) => at >= from && at < to);
  const whole = judged.filter((one) => one.whole).length;
  const { goodput, p99 } = world.score(from, to, { onTimeMs: 250 });
  return {
    world,
    whole: (whole * requests * 1000) / (capacity * ms),
    visitors: whole / judged.length,
    onTime: goodput / capacity,
    p99,
  };
}

/**
 * The same callers ask once a second for a minute, three times what can be served. `shutOutMs` is the longest that any
 * went unserved, and `onReturn` the share that was served when it came back as `Retry-After` had said.
 */
export function regulars(options, { obey, replicas = 1 }) {
  const world = new World({ replicas, ...options });
  const handle = service(world, 'loop', 10);
  const endsAt = 60_000;
  const returns = [];
  let shutOutMs = 0;
  for (let caller = 0; caller < 300 * replicas; caller++) {
    const kind = { path: '/normal/poll', handle, ...NAMED_BY.key(`caller-${caller}`) };
    let servedAt = 0;
    const ask = (told) => {
      const afterwards = ({ status, retryAfterMs = 0 }) => {
        const now = world.clock.time;
        shutOutMs = Math.max(shutOutMs, now - servedAt);
        if (status === 200) servedAt = now;
        if (told && now > 5000) returns.push(status === 200);
        const waitMs = obey && status === 503 ? 1000 * Math.ceil(retryAfterMs / 1000) : 800 + 400 * world.random();
        if (now + waitMs < endsAt) world.clock.after(waitMs, () => ask(obey && status === 503));
      };
      world.send(kind, { ...CLIENT, afterwards });
    };
    world.clock.after(1000 * world.random(), ask);
  }
  world.pass(endsAt + 2000);
  const goodput = world.score(20_000, endsAt).goodput / (100 * replicas);
  return { world, shutOutMs, onReturn: returns.filter(Boolean).length / returns.length, goodput };
}

/** One caller makes up a key for each request, beside visitors that would fit. `share` is its part of what is served. */
export function inventedKeys(options) {
  const world = new World(options);
  const handle = service(world, 'loop', 2);
  const kind = (share, name) => ({
    share,
    path: '/normal/page',
    handle,
    get headers() {
      return { 'x-api-key': name() };
    },
  });
  const mix = [
    kind(0.75, () => String(world.random())),
    kind(0.25, () => `regular-${Math.floor(400 * world.random())}`),
  ];
  world.offer(1600, 22_000, mix, CLIENT);
  const { goodput } = world.score(2000, 22_000);
  return { world, share: world.score(2000, 22_000, { only: (call) => call.kind === mix[0] }).goodput / goodput };
}

/** Two seconds of work arrive within half a second, on a service that was calm. */
export function burstOfSeconds(options, { resource, callers }) {
  const world = new World(options);
  const handle = service(world, resource, 1);
  const kind = (share, path) => ({
    share,
    path,
    handle,
    get headers() {
      return { 'x-api-key': String(Math.floor(callers * world.random())) };
    },
  });
  const mix = [kind(0.05, '/critical/page'), kind(0.95, '/low/page')];
  world.offer(200, 3000, mix);
  world.offer(4000, 500, mix);
  world.offer(200, 4000, mix);
  world.pass(5000);
  const { refused, p99 } = world.score(0, Infinity);
  return { world, refused, p99 };
}

/** Two classes of 200 callers each ask steadily. Those who pay need half of the capacity, and all need three times it. */
export function steadyCallers(options, { resource }) {
  const routes = [
    { match: '/paid', priority: 'high' },
    { match: '/free', priority: 'low' },
  ];
  const world = new World({ routes, ...options });
  const lookUp = inTurn(compute(fixed(0.2)), wait(fixed(0.3)));
  const handle = inTurn(lookUp, service(world, resource, 10));
  const kind = (share, path) => ({
    share,
    path,
    handle,
    get headers() {
      return { 'x-api-key': path + Math.floor(200 * world.random()) };
    },
  });
  const mix = [kind(1 / 6, '/paid'), kind(5 / 6, '/free')];
  world.offer(50, 3000, mix);
  world.offer(300, 30_000, mix);
  world.pass(5000);
  const paid = world.score(3000, 33_000, { only: (call) => call.kind === mix[0] }).served;
  return { world, paid, goodput: world.score(5000, 33_000, { onTimeMs: 500 }).goodput / 100 };
}
