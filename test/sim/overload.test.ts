import { describe, expect, test } from 'vitest';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';
import { critical } from './world.ts';

describe.each(['aimd', 'pid'])('%s', (controller) => {
  const options = { controller, seed: 1 };

  test.each([
    ['synchronous handlers', { work: 'sync' }, 0.93, 25],
    ['work after an await', { work: 'afterAwait' }, 0.93, 120],
    ['work after an await, from a cold start', { work: 'afterAwait', cold: true }, 0.93, 150],
    ['work between two awaits', { work: 'betweenAwaits' }, 0.93, 150],
    ['work between two awaits, from a cold start', { work: 'betweenAwaits', cold: true }, 0.93, 250],
    ['work in many short steps', { work: 'sliced' }, 0.9, 200],
    ['a flood', { ms: 5, load: 8 }, 0.88, 100],
    ['clients that retry', { load: 2, retries: 2 }, 0.85, 25],
    ['a load just over capacity', { load: 1.15 }, 0.95, 25],
  ])('keeps an overloaded loop useful with %s', (_name, load, goodput, criticalP99) => {
    const result = play.loopOverload(options, load);
    expect(result.goodput).toBeGreaterThan(goodput);
    expect(result.critical).toBe(1);
    expect(result.criticalP99).toBeLessThan(criticalP99);
    expect(result.after).toBeGreaterThan(0.94);
  });

  test.each([
    { size: 1, ms: 1, laps: 4000 },
    { size: 1, ms: 100, laps: 1500 },
    { size: 1, ms: 10_000, laps: 1500 },
    { size: 10, ms: 20 },
    { size: 10, ms: 20, time: lognormal },
    { size: 10, ms: 20, time: exponential },
    { size: 10, ms: 20, load: 1.2, laps: 600 },
    { size: 10, ms: 10_000 },
    { size: 100, ms: 100, laps: 90 },
    { size: 1000, ms: 2000, laps: 66 },
  ])('keeps a pool of $size at $ms ms full, and serves critical work', (pool) => {
    const result = play.poolOverload(options, pool);
    expect(result.goodput).toBeGreaterThan(0.9);
    expect(result.critical).toBeGreaterThan(0.995);
    expect(result.after).toBeGreaterThan(0.98);
  });

  test.each([{ backlog: 250 }, { backlog: 0 }, { backlog: 50, time: exponential }])(
    'reaches 90% within 5 s of a start behind $backlog queued jobs',
    (start) => expect(play.coldStart(options, start).goodput).toBeGreaterThan(0.9),
  );

  test('does not drift in an hour of overload', () => {
    const result = play.longOverload(options, { ms: 500, minutes: 60 });
    expect(result.goodput).toBeGreaterThan(0.97);
    expect(result.limitDrift).toBeLessThan(0.2);
    expect(result.p99Drift).toBeLessThan(0.2);
  });

  test.each([steady, lognormal])('holds a steady limit under steady overload, with %o service times', (time) => {
    expect(play.longOverload(options, { time, minutes: 0.5 }).swing).toBeLessThan(0.25);
  });

  test.each(['size', 'time'])('follows a capacity that halves by %s, and returns', (by) => {
    const { halved, restored } = play.capacityHalves(options, { by, size: 10 });
    expect(halved).toBeGreaterThan(0.85);
    expect(restored).toBeGreaterThan(0.85);
  });

  test.each([
    { size: 50, ms: 50 },
    { size: 10, ms: 20 },
    { size: 100, ms: 100, load: 1.3 },
  ])('shares a pool of $size among ten replicas', (pool) => {
    const result = play.sharedByReplicas(options, pool);
    expect(result.goodput).toBeGreaterThan(0.85);
    expect(result.leastShare).toBeGreaterThan(1 / 3);
    expect(result.critical).toBeGreaterThan(0.97);
  });

  test('keeps one order of priority across five routes on one pool', () => {
    const result = play.sharedByRoutes(options);
    expect(result.goodput).toBeGreaterThan(0.85);
    expect(result.critical).toBe(1);
    expect(result.cheap).toBeGreaterThan(0.5);
    expect(result.low).toBeLessThan(0.1);
  });

  test('keeps two pools that saturate together apart, and leaves a healthy route alone', () => {
    const { orders, reports, healthy } = play.neighbours(options);
    expect(Math.min(orders, reports)).toBeGreaterThan(0.9);
    expect(healthy).toBe(1);
  });

  test('lets go of a starved route that was grouped with another pool by chance', () => {
    expect(play.neighbours({ controller, seed: 3 }, { time: exponential }).reports).toBeGreaterThan(0.8);
  });

  test('keeps critical work fast while it checks on a starved route', () => {
    const { world } = play.poolOverload(options, { laps: 900 });
    expect(world.score(7500, 24_000, { only: critical }).p99).toBeLessThan(42);
  });

  test('stays near the peak of a resource that thrashes', () => {
    expect(play.thrashing(options).goodput).toBeGreaterThan(0.85);
  });

  test("holds libuv's four threads at their capacity", () => {
    expect(play.poolOverload(options, { size: 4, ms: 50 }).goodput).toBeGreaterThan(0.9);
  });

  test('finds a saturated pool behind a cache', () => {
    const { goodput } = play.cacheAndPool(options);
    expect(goodput).toBeGreaterThan(0.75);
    // More would mean that only the hits are served, while every miss times out.
    expect(goodput).toBeLessThan(1.1);
  });

  test.each([true, false])('bounds abandoned work in a hang, and recovers (hung calls return: %s)', (returns) => {
    const { abandoned, recovered, world } = play.hang(options, { returns });
    expect(abandoned).toBeLessThan(0.15);
    expect(recovered).toBe(1);
    world.pass(10_000);
    expect(world.replicas[0].engine.snapshot()).toMatchObject({ inFlight: 0, queued: 0 });
  });

  test('never raises the limit for instant failures', () => {
    expect(play.instantFailures(options).rise).toBeLessThanOrEqual(1);
  });

  test.each(['sync', 'afterAwait'])('holds a CPU target of 0.6 cores with %s handlers', (work) => {
    const { least, most, critical: served } = play.cpuTarget(options, { work });
    expect(least).toBeGreaterThan(0.5);
    expect(most).toBeLessThan(0.7);
    expect(served).toBe(1);
  });

  test('holds a lag target', () => {
    const { lagMs, goodput } = play.lagTarget(options);
    expect(lagMs).toBeLessThan(4);
    expect(goodput).toBeGreaterThan(0.15);
  });

  test.each(['loop', 'pool'])('keeps one caller from taking the %s from the others', (resource) => {
    const { others, othersP99 } = play.hog(options, { resource });
    expect(others).toBe(1);
    expect(othersP99).toBeLessThan(resource === 'loop' ? 50 : 150);
  });

  test.each([1, 1e9])('serves a cheap route beside a costly one, among %d callers', (callers) => {
    const { cheap, costlyPerSecond } = play.cheapAndCostly(options, { callers });
    expect(cheap).toBeGreaterThan(0.98);
    expect(costlyPerSecond).toBeGreaterThan(35);
  });
});
