// Services that are offered more than they can do.
import { above, below, exactly, simulated } from './cases.ts';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';

const ALL = exactly(1);
const FULL = { goodput: above(0.9), critical: above(0.995), after: above(0.98) };
const SHARED = { goodput: above(0.85), leastShare: above(1 / 3), critical: above(0.97) };
const APART = { orders: above(0.9), reports: above(0.9), healthy: ALL };

export const LOOP = [
  ...[
    [{ work: 'sync' }, 0.93, 25],
    [{ work: 'afterAwait' }, 0.93, 120],
    [{ work: 'afterAwait', cold: true }, 0.93, 150],
    [{ work: 'betweenAwaits' }, 0.93, 150],
    [{ work: 'betweenAwaits', cold: true }, 0.93, 250],
    [{ work: 'sliced' }, 0.9, 200],
    [{ ms: 5, load: 8 }, 0.88, 100],
    [{ load: 2, retries: 2 }, 0.85, 25],
    [{ load: 1.15 }, 0.95, 25],
  ].map(([load, goodput, p99]) =>
    simulated('an overloaded loop stays useful', play.loopOverload, load, { goodput: above(goodput), critical: ALL, criticalP99: below(p99), after: above(0.94) })),
  ...['sync', 'afterAwait'].map((work) =>
    simulated('a CPU target of 0.6 cores holds', play.cpuTarget, { work }, { least: above(0.5), most: below(0.7), critical: ALL })),
  simulated('a lag target holds', play.lagTarget, {}, { lagMs: below(4), goodput: above(0.15) }),
  simulated('one caller cannot take the loop', play.hog, { resource: 'loop' }, { others: ALL, othersP99: below(50) }),
  ...[1, 1e9].map((callers) =>
    simulated('a cheap route is served beside a costly one', play.cheapAndCostly, { callers }, { cheap: above(0.98), costlyPerSecond: above(35) })),
];

export const SEEN = [
  ...[{ size: 1, ms: 100, laps: 1500 }, { size: 10, ms: 20, time: exponential }, { size: 10, ms: 10_000 }, { size: 100, ms: 100, laps: 90 }].map((pool) =>
    simulated('a pool stays full', play.poolOverload, { ...pool, via: 'pool' }, FULL)),
  ...[{ via: 'host' }, { via: 'pool', poolSize: 100 }].map((reach) =>
    simulated('the limit finds the server behind', play.poolOverload, { ...reach, time: lognormal, laps: 500 }, { ...FULL, settledP99: below(5) })),
  simulated('ten replicas share a database', play.sharedByReplicas, { via: 'pool', size: 20, poolSize: 20 }, { ...SHARED, criticalP95: below(4) }),
  simulated('a start into overload', play.coldStart, { via: 'pool', backlog: 0 }, { goodput: above(0.9), criticalP99: below(250) }),
  ...['pool', 'host'].map((via) => simulated('two resources are scarce at once', play.neighbours, { via, time: exponential }, APART)),
  simulated('a pool behind a cache', play.cacheAndPool, { via: 'pool', time: exponential }, { goodput: above(0.9) }),
  ...[150, 600].map((leadMs) =>
    simulated('requests come to the pool late', play.distantPool, { leadMs }, { goodput: above(0.9), addedMs: below(400), critical: ALL })),
  simulated('requests take a second connection', play.nestedAcquires, {}, { goodput: above(0.85) }),
];

export const UNSEEN = [
  ...[
    { size: 1, ms: 1, laps: 4000 },
    { size: 1, ms: 100, laps: 1500 },
    { size: 1, ms: 10_000, laps: 1500 },
    { size: 4, ms: 50 },
    { size: 10, ms: 20 },
    { size: 10, ms: 20, time: lognormal },
    { size: 10, ms: 20, time: exponential },
    { size: 10, ms: 20, load: 1.2, laps: 600 },
    { size: 10, ms: 10_000 },
  ].map((pool) => simulated('a pool stays full', play.poolOverload, pool, FULL)),
  ...[{ size: 100, ms: 100, laps: 90 }, { size: 1000, ms: 2000, laps: 66 }].map((pool) => simulated('a pool stays full', play.poolOverload, pool, FULL, 3)),
  simulated('critical work stays fast', play.poolOverload, { laps: 600 }, { criticalP99: below(150), settledP99: below(2.1) }),
  ...[{ backlog: 250 }, { backlog: 0 }, { backlog: 50, time: exponential }].map((start) =>
    simulated('90% within 5 s of a start into overload', play.coldStart, start, { goodput: above(0.9) })),
  simulated('an hour of overload', play.longOverload, { ms: 500, minutes: 60 }, { goodput: above(0.97), limitDrift: below(0.2), p99Drift: below(0.2) }, 2),
  ...[steady, lognormal].map((time) => simulated('the limit is steady', play.longOverload, { time, minutes: 0.5 }, { swing: below(0.25) })),
  ...['size', 'time'].map((by) =>
    simulated('capacity halves and returns', play.capacityHalves, { by, size: 10 }, { halved: above(0.85), restored: above(0.85) })),
  ...[{ size: 50, ms: 50 }, { size: 10, ms: 20 }, { size: 100, ms: 100, load: 1.3 }].map((pool) =>
    simulated('ten replicas share a pool', play.sharedByReplicas, pool, SHARED)),
  simulated('five routes keep one order of priority', play.sharedByRoutes, {}, { goodput: above(0.85), critical: ALL, cheap: above(0.5), low: below(0.1) }),
  simulated('two pools saturate together', play.neighbours, {}, APART),
  simulated('a resource thrashes', play.thrashing, {}, { goodput: above(0.85) }),
  simulated('a pool behind a cache', play.cacheAndPool, {}, { goodput: above(0.75) }),
  ...[true, false].map((returns) =>
    simulated('a hang is bounded, and ends', play.hang, { returns }, { abandoned: below(0.15), recovered: ALL, left: exactly(0) })),
  simulated('instant failures never raise the limit', play.instantFailures, {}, { rise: below(1.0001) }),
  simulated('one caller cannot take the pool', play.hog, { resource: 'pool' }, { others: ALL, othersP99: below(150) }),
  ...[{}, { path: '/critical/page' }, { via: 'host' }].map((calls) =>
    simulated('a service calls itself', play.nestedCalls, calls, { silentMs: below(1500), after: ALL })),
  ...[0, 1000, 3000, 6000].map((calmMs) =>
    simulated('enforcement follows an overload in shadow mode', play.shadowThenEnforce, { calmMs }, { limit: below(40), goodput: above(0.9) })),
];
