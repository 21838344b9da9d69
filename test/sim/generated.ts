// Services with many unequal routes and one scarce resource, drawn from a seed.
import { seededRandom } from '../../src/base/random.ts';
import { compute, fixed, instant, inTurn, lognormal, Pool, seen, together, wait } from './services.ts';
import { critical, World } from './world.ts';

/** `pool` and `host` are seen. `unseen` is the app's own semaphore. */
export const KINDS = ['pool', 'host', 'unseen'];
const CALM_MS = 6000;
const OVERLOAD_MS = 10_000;
const CLIENT = { timeoutMs: 3000 };

const total = (items, of) => items.reduce((sum, item) => sum + of(item), 0);
const workOf = (route) => route.share * route.uses * route.ms * (1 - route.cached);

export function drawService(seed, kind) {
  const random = seededRandom(seed);
  const oneOf = (choices) => choices[Math.floor(random() * choices.length)];
  const size = oneOf([4, 8, 16, 24]);
  const capacity = 100 + 300 * random();
  const load = 1.5 + 1.5 * random();
  for (;;) {
    const routes = Array.from({ length: oneOf([5, 12, 25, 50]) }, (_, index) => ({
      path: `/${oneOf(['critical', 'normal', 'normal', 'normal', 'low', 'low'])}/${String.fromCharCode(97 + (index % 25), 97 + index / 25)}`,
      share: (index + 1) ** -0.8,
      uses: oneOf([0, 1, 1, 2, 4]),
      ms: 10 ** random(),
      parallel: random() < 0.3,
      cached: oneOf([0, 0, 0.7]),
      waitMs: oneOf([0, 0, 15, 120]),
      waitFirst: random() < 0.5,
    }));
    const shares = total(routes, (route) => route.share);
    for (const route of routes) route.share /= shares;
    const workMs = total(routes, workOf);
    const criticalShare = total(routes.filter(critical), workOf) / workMs;
    if (!(criticalShare > 0 && load * criticalShare < 0.45)) continue;
    for (const route of routes) route.ms *= (1000 * size) / capacity / workMs;
    return { kind, size, capacity, load, routes, sigma: oneOf([0.3, 0.6, 0.9]), ramp: random() < 0.4 };
  }
}

/** The service runs calm, then overloaded. Goodput is the share of the resource that went to answers within 1.5 s. */
export function playService(options, { kind, size, capacity, load, routes, sigma, ramp }) {
  const world = new World({ sampleMs: 1000, ...options });
  const servers = new Pool(world, size);
  const through = kind === 'unseen' ? (handle) => handle : seen('db', kind === 'pool' ? size : Infinity);
  const mix = routes.map((route) => {
    const time = lognormal(world, route.ms, sigma);
    const step = through((replica, done, { call }) => {
      const ms = time();
      call.record.usedMs = (call.record.usedMs ?? 0) + ms;
      replica.outside(0.2, () => servers.use(() => replica.post(done), fixed(ms)));
    });
    const steps = Array(route.uses).fill(step);
    const all = route.parallel && route.uses > 0 ? together(steps) : steps.reduce(inTurn, instant);
    const use = (...parameters) => (world.random() < route.cached ? instant : all)(...parameters);
    // As with an async handler, even an answer from a cache comes after the handler has returned.
    const other = wait(route.waitMs > 0 ? lognormal(world, route.waitMs, 0.4) : fixed(0));
    return { ...route, handle: inTurn(compute(fixed(0.1)), route.waitFirst ? inTurn(other, use) : inTurn(use, other)) };
  });

  world.offer(0.6 * capacity, CALM_MS, mix, CLIENT);
  if (ramp)
    for (const part of [0.25, 0.5, 0.75]) world.offer((0.6 + part * (load - 0.6)) * capacity, 1000, mix, CLIENT);
  const from = world.clock.time;
  const to = from + OVERLOAD_MS;
  world.offer(load * capacity, OVERLOAD_MS, mix, CLIENT);
  world.offer(capacity / 2, 3000, mix, CLIENT);
  world.pass(CLIENT.timeoutMs);

  const judged = world.calls.filter(({ at }) => at >= from && at < to);
  const share = (only) => (judged.some(only) ? world.score(from, to, { only }).served : 1);
  const criticalP95 = (...span) => world.score(...span, { only: critical }).p95;
  return {
    world,
    calm: world.score(0, CALM_MS).served,
    goodput:
      total(judged, ({ status, ms, usedMs = 0 }) => (status === 200 && ms <= 1500 ? usedMs : 0)) / (size * OVERLOAD_MS),
    critical: share(critical),
    bystanders: share((call) => call.kind.uses === 0),
    unanswered: judged.filter(({ status }) => status === 0).length / judged.length,
    after: world.score(to + 1000, Infinity).served,
    stretch: criticalP95(from, to) / criticalP95(0, CALM_MS),
  };
}

/** The agent can be the queue only where it sees one, so that is where critical work stays the fastest. */
const MOST_STRETCH = { pool: 1.5, host: 2, unseen: 2.5 };

export function missedBars(kind, { calm, goodput, critical: served, bystanders, unanswered, after, stretch }) {
  const held = {
    calm: calm >= 0.999,
    goodput: goodput >= 0.9,
    critical: served >= 0.995,
    bystanders: bystanders >= 0.995,
    unanswered: unanswered <= 0.002,
    after: after >= 0.98,
    stretch: stretch <= MOST_STRETCH[kind],
  };
  return Object.keys(held).filter((bar) => !held[bar]);
}
