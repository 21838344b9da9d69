// Pools and hosts are offered more than they can do.
import { describe } from 'vitest';
import { above, below, exactly, simulate } from './cases.ts';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';

const ALL = exactly(1);
const FULL = { goodput: above(0.9), critical: above(0.995), after: above(0.98) };
const SHARED = { goodput: above(0.85), leastShare: above(1 / 3), critical: above(0.97) };
const APART = { orders: above(0.9), reports: above(0.9), healthy: ALL };
const SLOW = { seeds: 4 };

describe('seen', () => {
  for (const pool of [
    { size: 1, ms: 100, laps: 1500 },
    { size: 10, ms: 20, time: exponential },
    { size: 100, ms: 100, laps: 90 },
  ]) {
    simulate('a pool stays full', play.poolOverload, { ...pool, via: 'pool' }, FULL);
  }
  simulate('a pool stays full', play.poolOverload, { size: 10, ms: 10_000, via: 'pool' }, FULL, SLOW);
  for (const reach of [{ via: 'host' }, { via: 'pool', poolSize: 100 }]) {
    const settings = { ...reach, time: lognormal, laps: 500 };
    simulate('the limit finds the server behind', play.poolOverload, settings, { ...FULL, settledP99: below(5) });
  }
  simulate(
    'ten replicas share a database',
    play.sharedByReplicas,
    { via: 'pool', size: 20, poolSize: 20 },
    { ...SHARED, criticalP95: below(4) },
    { mayMiss: 1 },
  );
  simulate(
    'a start into overload',
    play.coldStart,
    { via: 'pool', backlog: 0 },
    { goodput: above(0.9), criticalP99: below(250) },
  );
  for (const via of ['pool', 'host']) {
    simulate('two resources are scarce at once', play.neighbours, { via, time: exponential }, APART);
  }
  simulate('a pool behind a cache', play.cacheAndPool, { via: 'pool', time: exponential }, { goodput: above(0.9) });
  for (const leadMs of [150, 600]) {
    const bars = { goodput: above(0.9), addedMs: below(400), critical: ALL };
    simulate('requests come to the pool late', play.distantPool, { leadMs }, bars);
  }
  simulate(
    'trivial queries are only sampled, until they queue',
    play.trivialQueries,
    {},
    // The critical route, with a tenth of the requests, is too rare to pass.
    {
      permits: below(0.15),
      leases: below(0.05),
      useError: below(0.1),
      uncounted: exactly(0),
      critical: above(0.995),
      goodput: above(0.9),
    },
    SLOW,
  );
  simulate('requests take a second connection', play.nestedAcquires, {}, { goodput: above(0.85) });
  simulate('a service calls itself', play.nestedCalls, { via: 'host' }, { silentMs: below(1500), after: ALL });
});

describe('unseen', () => {
  for (const pool of [
    { size: 1, ms: 1, laps: 4000 },
    { size: 1, ms: 100, laps: 1500 },
    { size: 4, ms: 50 },
    { size: 10, ms: 20 },
    { size: 10, ms: 20, time: lognormal },
    { size: 10, ms: 20, time: exponential },
    { size: 10, ms: 20, load: 1.2, laps: 600 },
    { size: 100, ms: 100, laps: 90 },
  ]) {
    simulate('a pool stays full', play.poolOverload, pool, FULL);
  }
  simulate('a pool stays full', play.poolOverload, { size: 1, ms: 10_000, laps: 1500 }, FULL, { ...SLOW, mayMiss: 2 });
  simulate('a pool stays full', play.poolOverload, { size: 10, ms: 10_000 }, FULL, SLOW);
  simulate('a pool stays full', play.poolOverload, { size: 1000, ms: 2000, laps: 66 }, FULL, SLOW);
  simulate(
    'critical work stays fast',
    play.poolOverload,
    { laps: 600 },
    { criticalP99: below(150), settledP99: below(2.1) },
  );
  for (const start of [{ backlog: 250 }, { backlog: 0 }, { backlog: 50, time: exponential }]) {
    simulate('90% within 5 s of a start into overload', play.coldStart, start, { goodput: above(0.9) });
  }
  simulate(
    'an hour of overload',
    play.longOverload,
    { ms: 500, minutes: 60 },
    { goodput: above(0.97), limitDrift: below(0.2), p99Drift: below(0.2) },
    SLOW,
  );
  simulate('the limit is steady', play.longOverload, { time: steady, minutes: 0.5 }, { swing: below(0.25) });
  simulate(
    'the limit is steady',
    play.longOverload,
    { time: lognormal, minutes: 0.5 },
    { swing: below(0.25) },
    { mayMiss: 1 },
  );
  for (const by of ['size', 'time']) {
    const bars = { halved: above(0.85), restored: above(0.85) };
    simulate('capacity halves and returns', play.capacityHalves, { by, size: 10 }, bars);
  }
  simulate('ten replicas share a pool', play.sharedByReplicas, { size: 50, ms: 50 }, SHARED);
  simulate('ten replicas share a pool', play.sharedByReplicas, { size: 10, ms: 20 }, SHARED);
  simulate('ten replicas share a pool', play.sharedByReplicas, { size: 100, ms: 100, load: 1.3 }, SHARED, {
    mayMiss: 3,
  });
  simulate(
    'five routes keep one order of priority',
    play.sharedByRoutes,
    {},
    { goodput: above(0.85), critical: ALL, cheap: above(0.5), low: below(0.1) },
  );
  simulate('two pools saturate together', play.neighbours, {}, APART, { mayMiss: 1 });
  simulate('a resource thrashes', play.thrashing, {}, { goodput: above(0.85) });
  simulate('a pool behind a cache', play.cacheAndPool, {}, { goodput: above(0.75) });
  for (const returns of [true, false]) {
    const bars = { abandoned: below(0.15), recovered: ALL, left: exactly(0) };
    simulate('a hang is bounded, and ends', play.hang, { returns }, bars);
  }
  simulate('instant failures never raise the limit', play.instantFailures, {}, { rise: below(1.0001) });
  simulate(
    'one caller cannot take the pool',
    play.hog,
    { resource: 'pool' },
    { others: ALL, othersP99: below(150) },
    { mayMiss: 1 },
  );
  // Where the call cannot be seen, only the stall shows that the callee is held behind its caller.
  for (const path of ['/page', '/critical/page']) {
    simulate(
      'a service that calls itself never deadlocks',
      play.nestedCalls,
      { path },
      { silentMs: below(4000), after: ALL },
      { mayMiss: 2 },
    );
  }
  for (const calmMs of [0, 1000, 3000, 6000]) {
    const bars = { limit: below(40), goodput: above(0.9) };
    simulate('enforcement follows an overload in shadow mode', play.shadowThenEnforce, { calmMs }, bars);
  }
});
