// Each scenario plays in a new world, and returns it with the figures that it is judged by.
import { batching, compute, fixed, inTurn, Pool, seen, selfCall, sliced, steady, stream, wait } from './services.ts';
import { classes, critical, World } from './world.ts';

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const CLIENT = { timeoutMs: 1000 };

/** How handlers reach `pool`: unseen, as a host, or through a pool of `poolSize` connections in each replica. */
const reach = (pool, via = 'unseen', poolSize = pool.size, name = 'db') =>
  via === 'unseen' ? pool.handler : seen(name, via === 'host' ? Infinity : poolSize)(pool.handler);

/** A pool at half its capacity, then at `load` times it. Times scale with `ms`. */
export function poolOverload(options, { size = 10, ms = 20, load = 3, time = steady, laps = 300, via, poolSize } = {}) {
  const world = new World({
    sampleMs: 5 * ms,
    queue: { maxWait: `${Math.max(5000, 20 * ms)}ms`, maxLength: 100_000 },
    ...options,
  });
  const mix = classes(reach(new Pool(world, size, time(world, ms)), via, poolSize));
  const capacity = (size * 1000) / ms;
  const [from, to] = [(laps / 3) * ms, (laps / 3 + laps) * ms];
  const onTimeMs = Math.max(250, 12.5 * ms);
  const client = { timeoutMs: 4 * onTimeMs };
  world.offer(capacity / 2, from, mix, client);
  world.offer(capacity * load, to - from, mix, client);
  world.offer(capacity / 2, from, mix, client);
  world.pass(client.timeoutMs);
  const vital = world.score(from, to, { only: critical });
  const goodput = world.score(from, to, { onTimeMs }).goodput / capacity;
  const after = world.score(to, Infinity).served;
  const settledP99 = world.score((from + to) / 2, to, { only: critical }).p99 / ms;
  return { world, goodput, critical: vital.served, criticalP99: vital.p99, settledP99, after };
}

const LOOP_WORK = {
  sync: (world, ms) => compute(steady(world, ms)),
  afterAwait: (world, ms) => inTurn(wait(steady(world, 20)), compute(steady(world, ms))),
  afterBriefAwait: (world, ms) => inTurn(wait(fixed(0.3)), compute(steady(world, ms))),
  afterLongAwait: (world, ms) => inTurn(wait(steady(world, 100)), compute(steady(world, ms))),
  betweenAwaits: (world, ms) => inTurn(LOOP_WORK.afterAwait(world, ms), wait(steady(world, 5))),
  sliced: (_world, ms) => sliced(20, ms),
};

export function loopOverload(options, { work = 'sync', ms = 2, load = 3, retries = 0, cold = false } = {}) {
  const world = new World(options);
  const mix = classes(LOOP_WORK[work](world, ms));
  const capacity = 1000 / (ms + 0.07);
  if (cold) world.pass(2000);
  else world.offer(capacity / 2, 2000, mix, CLIENT);
  world.offer(capacity * load, 6000, mix, { ...CLIENT, retries });
  world.offer(capacity / 2, 2000, mix, CLIENT);
  world.pass(1000);
  const vital = world.score(2000, 8000, { only: critical });
  const goodput = world.score(2000, 8000, { onTimeMs: 250 }).goodput / capacity;
  return { world, goodput, critical: vital.served, criticalP99: vital.p99, after: world.score(8000, Infinity).served };
}

export function coldStart(options, { time = steady, backlog = 250, via } = {}) {
  const world = new World(options);
  const pool = new Pool(world, 10, time(world, 20));
  for (let count = 0; count < backlog; count++) pool.use(() => {});
  world.offer(1500, 9000, classes(reach(pool, via)), CLIENT);
  const criticalP99 = world.score(0, 6000, { only: critical }).p99;
  return { world, goodput: world.score(5000, 8000, { onTimeMs: 250 }).goodput / 500, criticalP99 };
}

export function longOverload(options, { time = steady, ms = 20, minutes = 1 } = {}) {
  const world = new World({ sampleMs: 10 * ms, ...options });
  const mix = classes(new Pool(world, 10, time(world, ms)).handler);
  const end = minutes * 60_000;
  world.offer(30_000 / ms, end, mix);
  const [early, late] = [
    [0.2 * end, 0.35 * end],
    [0.8 * end, 0.95 * end],
  ];
  const drift = (measure) => Math.abs(measure(...late) / measure(...early) - 1);
  const limits = world.limitsIn(0.2 * end, end);
  return {
    world,
    goodput: world.score(0.2 * end, 0.95 * end).goodput / (10_000 / ms),
    limitDrift: drift((from, to) => mean(world.limitsIn(from, to))),
    p99Drift: drift((from, to) => world.score(from, to).p99),
    swing: Math.max(...limits) / Math.min(...limits) - 1,
  };
}

/** `by` is `size` or `time`: the pool loses half its servers, or each takes twice as long. */
export function capacityHalves(options, { time = steady, by = 'size', size = 20 } = {}) {
  const world = new World(options);
  const draw = time(world, 20);
  let slowness = 1;
  const pool = new Pool(world, size, () => draw() * slowness);
  const mix = classes(pool.handler);
  const capacity = size * 50;
  const set = (half) => (by === 'size' ? (pool.size = half ? size / 2 : size) : (slowness = half ? 2 : 1));
  for (const half of [false, true, false]) {
    set(half);
    world.offer(3 * capacity, 8500, mix, CLIENT);
  }
  const share = (from, of) => world.score(from + 5000, from + 8000, { onTimeMs: 250 }).goodput / of;
  return { world, halved: share(8500, capacity / 2), restored: share(17_000, capacity) };
}

export function sharedByReplicas(options, { time = steady, size = 50, ms = 50, load = 3, via, poolSize } = {}) {
  const world = new World({ replicas: 10, ...options });
  const mix = classes(reach(new Pool(world, size, time(world, ms)), via, poolSize));
  const capacity = (size * 1000) / ms;
  world.offer(capacity / 2, 5000, mix, CLIENT);
  world.offer(capacity * load, 26_000, mix, CLIENT);
  const score = (only) => world.score(10_000, 30_000, { onTimeMs: 500, only });
  const shares = world.replicas.map((_, index) => score((call) => call.replica === index).goodput / (capacity / 10));
  return {
    world,
    goodput: mean(shares),
    leastShare: Math.min(...shares),
    critical: score(critical).served,
    criticalP95: score(critical).p95 / ms,
  };
}

export function sharedByRoutes(options, { time = steady } = {}) {
  const world = new World(options);
  const pool = new Pool(world, 20);
  const route = (path, share, ms) => {
    const draw = time(world, ms);
    return { path, share, ms, handle: (replica, done) => pool.use(() => replica.post(done), draw) };
  };
  const mix = [
    route('/critical/pay', 0.1, 40),
    route('/normal/cart', 0.2, 4),
    route('/normal/search', 0.3, 40),
    route('/low/feed', 0.2, 5),
    route('/low/report', 0.2, 20),
  ];
  world.offer(500, 3000, mix, CLIENT);
  world.offer(3000, 13_000, mix, CLIENT);
  const score = (only) => world.score(5000, 15_000, { onTimeMs: 400, only });
  return {
    world,
    goodput: mix.reduce((sum, kind) => sum + (score((call) => call.kind === kind).goodput * kind.ms) / 20_000, 0),
    critical: score(critical).served,
    cheap: score((call) => call.path === '/normal/cart').served,
    low: score((call) => call.path.startsWith('/low/')).served,
  };
}

/** Two pools that saturate in the same and a route that needs neither. */
export function neighbours(options, { time = steady, via } = {}) {
  const world = new World(options);
  const mix = [
    { share: 0.6, path: '/normal/orders', handle: reach(new Pool(world, 10, time(world, 20)), via, 10, 'orders') },
    { share: 0.12, path: '/low/reports', handle: reach(new Pool(world, 10, time(world, 100)), via, 10, 'reports') },
    { share: 0.28, path: '/low/healthy', handle: wait(time(world, 5)) },
  ];
  world.offer(400, 3000, mix, CLIENT);
  world.offer(2500, 16_000, mix, CLIENT);
  const [orders, reports, healthy] = mix.map((kind) =>
    world.score(8000, 18_000, { onTimeMs: 900, only: (call) => call.kind === kind }),
  );
  return { world, orders: orders.goodput / 500, reports: reports.goodput / 100, healthy: healthy.served };
}

/** Throughput falls once more than 20 use the resource. */
export function thrashing(options, { time = steady, steepness = 0.5 } = {}) {
  const world = new World(options);
  const draw = time(world, 20);
  const pool = new Pool(world, 20, (users) => draw() * (1 + steepness * Math.max(0, users / 20 - 1)));
  world.offer(500, 2000, classes(pool.handler), CLIENT);
  world.offer(3000, 14_000, classes(pool.handler), CLIENT);
  return { world, goodput: world.score(7000, 15_000, { onTimeMs: 250 }).goodput / 1000 };
}

/** Most requests of the route are answered by a cache, and the rest saturate a pool. */
export function cacheAndPool(options, { time = steady, via } = {}) {
  const world = new World(options);
  const [hit, miss] = [wait(time(world, 1)), reach(new Pool(world, 10, time(world, 40)), via)];
  const mix = classes((...parameters) => (world.random() < 0.7 ? hit : miss)(...parameters));
  const capacity = 250 / 0.3;
  world.offer(capacity / 2, 2000, mix, CLIENT);
  world.offer(capacity * 3, 11_000, mix, CLIENT);
  return { world, goodput: world.score(4000, 12_000, { onTimeMs: 250 }).goodput / capacity };
}

function healthy(world) {
  world.pass(20_000);
  const { refused, p99 } = world.score(0, Infinity);
  return { world, refused, p99 };
}

export function slowdown(options, { time = steady, rampMs = 0, rate = 800, fromMs = 20, via } = {}) {
  const world = new World(options);
  const draw = time(world, fromMs);
  const factor = () => 1 + 19 * Math.min(1, Math.max(0, (world.clock.time - 3000) / (rampMs || 1e-9)));
  const handle = wait(() => draw() * factor());
  world.offer(rate, 8000 + rampMs, classes(via ? seen('api')(handle) : handle));
  return healthy(world);
}

export function shiftingMix(options, { time = steady, rate = 1500 } = {}) {
  const world = new World(options);
  const [fast, slow] = [wait(time(world, 1)), wait(time(world, 600))];
  for (const slowShare of [0, 0.4, 0.05, 0.9, 0.1]) {
    const either = (replica, done) => (world.random() < slowShare ? slow : fast)(replica, done);
    world.offer(rate, 3000, [
      { share: 0.5, path: '/normal/either', handle: either },
      { share: slowShare / 2, path: '/low/slow', handle: slow },
      { share: 1, path: '/critical/fast', handle: fast },
    ]);
  }
  return healthy(world);
}

export function trafficJump(options, { time = steady, ms = 100, from = 20, to = 2000, via } = {}) {
  const world = new World(options);
  const handle = wait(time(world, ms));
  const mix = classes(via ? seen('api')(handle) : handle);
  if (from > 0) world.offer(from, 5000, mix);
  world.offer(to, Math.max(4000, 5 * ms), mix);
  return healthy(world);
}

export function busyPool(options, { time = steady, size = 10, ms = 20, load = 0.75, via } = {}) {
  const world = new World(options);
  world.offer(
    (load * size * 1000) / ms,
    (10_000 * ms) / size,
    classes(reach(new Pool(world, size, time(world, ms)), via)),
  );
  return healthy(world);
}

/** `returns` says whether the calls that hung are answered once the dependency is back. */
export function hang(options, { returns = true } = {}) {
  const world = new World(options);
  const working = wait(steady(world, 20));
  const hung = [];
  const hanging = () => world.clock.time >= 3000 && world.clock.time < 33_000;
  const mix = classes((replica, done) =>
    hanging() ? hung.push(() => working(replica, done)) : working(replica, done),
  );
  world.offer(300, 33_000, mix, CLIENT);
  if (returns) for (const resume of hung) resume();
  world.offer(300, 8000, mix, CLIENT);
  world.pass(1000);
  const recovered = world.score(38_000, 41_000).served;
  world.pass(10_000);
  const { inFlight, queued } = world.replicas[0].engine.snapshot();
  return { world, abandoned: hung.length / (300 * 30), recovered, left: inFlight + queued };
}

export function instantFailures(options) {
  const world = new World(options);
  const pool = new Pool(world, 10, steady(world, 20));
  const failing = inTurn(wait(fixed(0.2)), (_replica, done) => done(false));
  const mix = classes((replica, done) => (world.clock.time < 8000 ? pool.handler : failing)(replica, done));
  world.offer(1500, 18_000, mix, CLIENT);
  // The window that is open when the failures begin still holds successes.
  return { world, rise: Math.max(...world.limitsIn(8500, 18_000)) / Math.max(...world.limitsIn(6000, 8500)) };
}

export function cpuTarget(options, { work = 'sync' } = {}) {
  const world = new World({ targets: { cpu: '600m' }, ...options });
  const mix = classes(LOOP_WORK[work](world, 2));
  world.offer(1000, 4000, mix, CLIENT);
  const cores = Array.from({ length: 6 }, () => {
    const before = world.replicas[0].busyMs;
    world.offer(1000, 1000, mix, CLIENT);
    return (world.replicas[0].busyMs - before) / 1000;
  });
  return {
    world,
    least: Math.min(...cores),
    most: Math.max(...cores),
    critical: world.score(0, 9000, { only: critical }).served,
  };
}

export function lagTarget(options, { targetMs = 3 } = {}) {
  const world = new World({ targets: { eventLoopLag: `${targetMs}ms` }, ...options });
  const mix = classes(compute(steady(world, 20)));
  world.offer(100, 4000, mix, CLIENT);
  const lags = Array.from({ length: 60 }, () => {
    world.offer(100, 100, mix, CLIENT);
    return world.replicas[0].engine.snapshot().signals.find(({ name }) => name === 'eventLoopLag').value;
  });
  return { world, lagMs: mean(lags), goodput: world.score(4000, 9000).goodput / 50 };
}

/** One caller sends nine tenths of the traffic, and four others share the rest. */
export function hog(options, { resource = 'loop' } = {}) {
  const world = new World(options);
  const handle = resource === 'loop' ? compute(steady(world, 2)) : new Pool(world, 10, steady(world, 20)).handler;
  const caller = (key, share) => ({ share, path: '/normal/work', headers: { 'x-api-key': key }, handle });
  const mix = [caller('hog', 0.9), ...['a', 'b', 'c', 'd'].map((key) => caller(key, 0.025))];
  world.offer(250, 2000, mix, CLIENT);
  world.offer(1500, 5000, mix, CLIENT);
  const others = world.score(2000, 6000, { only: (call) => call.kind !== mix[0] });
  return { world, others: others.served, othersP99: others.p99 };
}

/** `callers` is how many share both routes. */
export function cheapAndCostly(options, { callers = 1 } = {}) {
  const world = new World(options);
  const route = (path, share, ms) => ({
    path,
    share,
    handle: compute(fixed(ms)),
    get headers() {
      return { 'x-api-key': String(Math.floor(world.random() * callers)) };
    },
  });
  const mix = [route('/normal/cheap', 0.8, 0.3), route('/normal/costly', 0.2, 15)];
  world.offer(1000, 6000, mix, CLIENT);
  const [cheap, costly] = mix.map((kind) => world.score(2000, 5000, { only: (call) => call.kind === kind }));
  return { world, cheap: cheap.served, costlyPerSecond: costly.goodput };
}

/** A fixed number of clients, each sending again as soon as it is answered. */
export function closedLoop(options, { clients = 64, ms = 2 } = {}) {
  const world = new World(options);
  const kind = { path: '/normal/work', handle: compute(steady(world, ms)) };
  const next = () => world.clock.time < 5000 && world.send(kind, { afterwards: next });
  for (let client = 0; client < clients; client++) next();
  return healthy(world);
}

export function burst(options, { count = 100, ms = 20 } = {}) {
  const world = new World(options);
  const kind = { path: '/low/work', share: 1, handle: compute(steady(world, ms)) };
  world.offer(0.2, 60_000, [kind]);
  for (let sent = 0; sent < count; sent++) world.send(kind);
  return healthy(world);
}

export function busyLoop(options, { work = 'sync', ms = 2, load = 0.75 } = {}) {
  const world = new World(options);
  world.offer((load * 1000) / (ms + 0.07), 5000 * ms, classes(LOOP_WORK[work](world, ms)));
  return healthy(world);
}

/** Cheap requests, while the app fills every turn of the loop with work of its own. */
export function backgroundWork(options, { time = steady } = {}) {
  const world = new World(options);
  const [replica] = world.replicas;
  const mix = classes(inTurn(wait(steady(world, 10)), compute(fixed(0.05))));
  const slice = time(world, 15);
  const work = () => {
    replica.burn(slice());
    if (world.clock.time < 8000) replica.loop.defer(work);
  };
  world.offer(1000, 2000, mix);
  replica.loop.defer(work);
  world.offer(1000, 6000, mix);
  return healthy(world);
}

/** One route keeps the loop half busy after its awaits. Then a rush begins on another, which only waits. */
export function rushBesideCostlyRoute(options, { waitMs }) {
  const world = new World(options);
  const costly = { path: '/costly', handle: LOOP_WORK.afterAwait(world, 2) };
  const cheap = { path: '/cheap', handle: wait(steady(world, waitMs)) };
  world.offer(250, 3000, [{ ...costly, share: 1 }]);
  world.offer(2250, 3000, [
    { ...costly, share: 1 / 9 },
    { ...cheap, share: 8 / 9 },
  ]);
  return healthy(world);
}

/** The backend does more per second the more there is to do, up to 200 a second. */
export function batchingBackend(options, { via } = {}) {
  const world = new World(options);
  const handle = batching((count) => 50 + 5 * count);
  const mix = [{ share: 1, path: '/work', handle: via ? seen('api')(handle) : handle }];
  for (const [rate, ms] of [
    [20, 6000],
    [120, 6000],
    [20, 4000],
    [120, 4000],
  ])
    world.offer(rate, ms, mix);
  return healthy(world);
}

/** Clients join for a while and stay. A quick handshake and their polls share a route, and news comes every `gapMs`. */
export function longPolls(options, { gapMs = 500, joinPerSecond = 25 } = {}) {
  const world = new World(options);
  const poll = { path: '/socket.io', handle: wait(() => gapMs - (world.clock.time % gapMs)) };
  const again = () => world.clock.time < 24 * gapMs && world.send(poll, { afterwards: again });
  world.offer(joinPerSecond, 12 * gapMs, [{ share: 1, path: poll.path, handle: wait(fixed(0.1)) }], {
    afterwards: again,
  });
  world.pass(12 * gapMs);
  return healthy(world);
}

/** A route whose only whole answer was a quick one. It then streams, and some clients leave before it begins to. */
export function streamsWithLeavers(options) {
  const world = new World(options);
  const kind = { share: 1, path: '/chat', handle: stream(steady(world, 150), steady(world, 150)) };
  world.send({ ...kind, handle: wait(fixed(2)) });
  for (let round = 0; round < 40; round++) {
    world.offer(40, 225, [kind]);
    world.offer(40, 25, [kind], { timeoutMs: 100 });
  }
  return healthy(world);
}

/** A page calls the service's own API twice, and that saturates a pool. `silentMs` is the longest time with no page. */
export function nestedCalls(options, { via, path = '/page' } = {}) {
  const world = new World(options);
  const api = selfCall({ path: '/api', handle: new Pool(world, 4, steady(world, 50)).handler });
  const call = via ? seen('self')(api) : api;
  const mix = [{ share: 1, path, handle: [wait(fixed(30)), call, call].reduce(inTurn) }];
  for (const [rate, ms] of [
    [20, 6000],
    [80, 6000],
    [20, 8000],
  ])
    world.offer(rate, ms, mix, { timeoutMs: 10_000 });
  world.pass(10_000);
  const ends = world.calls
    .filter(({ status }) => status === 200)
    .map(({ at, ms }) => at + ms)
    .sort((a, b) => a - b);
  const silentMs = Math.max(...ends.slice(1).map((at, index) => at - ends[index]));
  return {
    world,
    silentMs,
    goodput: world.score(7000, 12_000).goodput / 40,
    after: world.score(16_000, Infinity).served,
  };
}

/** Each request holds a connection, as for a transaction, while it takes a second one. */
export function nestedAcquires(options) {
  const world = new World(options);
  const through = seen('db', 1000);
  const query = new Pool(world, 10, steady(world, 20)).handler;
  const mix = classes(through(inTurn(query, through(query))));
  world.offer(100, 3000, mix, CLIENT);
  world.offer(400, 9000, mix, CLIENT);
  return { world, goodput: world.score(6000, 11_000).goodput / 250 };
}

/** An overload passes in shadow mode. The next, or the rest of the same one, is met in enforce mode. */
export function shadowThenEnforce(options, { calmMs = 3000 } = {}) {
  const world = new World({ mode: 'shadow', ...options });
  const mix = classes(new Pool(world, 10, steady(world, 20)).handler);
  world.offer(250, 2000, mix, CLIENT);
  world.offer(750, 3000, mix, CLIENT);
  world.offer(250, calmMs, mix, CLIENT);
  world.replicas[0].engine.update({ ...world.replicas[0].engine.policy, mode: 'enforce' });
  const from = world.clock.time + 5000;
  world.offer(1500, 9000, mix, CLIENT);
  return {
    world,
    limit: Math.max(...world.limitsIn(from, from + 3000)),
    goodput: world.score(from, from + 3000, { onTimeMs: 250 }).goodput / 500,
  };
}

/** Every request waits `leadMs` on something healthy before it comes to a seen pool. */
export function distantPool(options, { leadMs }) {
  const world = new World(options);
  const mix = classes(inTurn(wait(steady(world, leadMs)), reach(new Pool(world, 10, steady(world, 20)), 'pool')));
  world.offer(250, 4000, mix);
  world.offer(1500, 12_000, mix);
  const { goodput, p99 } = world.score(10_000, 15_000);
  return {
    world,
    goodput: goodput / 500,
    addedMs: p99 - leadMs,
    critical: world.score(4000, 15_000, { only: critical }).served,
  };
}

/** Trivial queries, ten thousand a second, keep half of a pool busy. Then the database becomes ten times slower. */
export function trivialQueries(options) {
  const world = new World(options);
  const [replica] = world.replicas;
  const time = steady(world, 1);
  const mix = classes(seen('db', 20)(wait(() => time() * (world.clock.time < 1500 ? 1 : 10))));
  const counts = () => ({ ...replica, ...replica.engine.snapshot().resources[0], calls: world.calls.length });
  world.offer(10_000, 500, mix, CLIENT);
  const before = counts();
  world.offer(10_000, 1000, mix, CLIENT);
  const after = counts();
  const gained = (name) => after[name] - before[name];
  world.offer(10_000, 3000, mix, CLIENT);
  world.pass(1000);
  const { traffic } = replica.engine.snapshot();
  return {
    world,
    permits: gained('permits') / gained('calls'),
    leases: gained('leases') / gained('calls'),
    useError: Math.abs(gained('usedMs') / 10_000 - 1),
    uncounted: world.calls.length - traffic.reduce((sum, { offered }) => sum + offered, 0),
    critical: world.score(1500, 4500, { only: critical }).served,
    goodput: world.score(3000, 4400, { onTimeMs: 250 }).goodput / 2000,
  };
}
