import { describe, expect, test } from 'vitest';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';

describe.each(['aimd', 'pid'])('%s refuses nothing healthy', (controller) => {
  describe.each([
    ['steady', steady, 1],
    ['lognormal', lognormal, 2],
    ['exponential', exponential, 3],
  ])('with %s latencies', (_name, time, seed) => {
    const options = { controller, seed };

    test.each([0, 1000, 10_000])('as a dependency goes from 20 to 400 ms over %d ms', (rampMs) => {
      expect(play.slowdown(options, { time, rampMs }).refused).toBeLessThan(0.01);
    });

    test('as a mix of fast and slow answers shifts', () => {
      expect(play.shiftingMix(options, { time }).refused).toBeLessThan(0.001);
    });

    test('as traffic jumps a hundredfold', () => {
      expect(play.trafficJump(options, { time }).refused).toBe(0);
    });

    test('at a boot into 500 a second with 2 s answers', () => {
      expect(play.trafficJump(options, { time, from: 0, to: 500, ms: 2000 }).refused).toBe(0);
    });

    test.each([1, 10])('while a pool of %d is three quarters full', (size) => {
      expect(play.busyPool(options, { time, size }).refused).toBe(0);
    });
  });

  const options = { controller, seed: 1 };

  test('nor delays it, when a dependency turns slow at a stroke', () => {
    expect(play.slowdown(options).p99).toBeLessThanOrEqual(441);
  });

  test.each([0.5, 2, 50])('while %d ms handlers keep the loop three quarters busy', (ms) => {
    expect(play.busyLoop(options, { ms }).refused).toBe(0);
  });

  test.each(['afterAwait', 'afterLongAwait', 'betweenAwaits'])('while work %s keeps the loop 85%% busy', (work) => {
    for (const seed of [1, 2, 3]) {
      const { refused, p99 } = play.busyLoop({ controller, seed }, { work, load: 0.85 });
      expect(refused).toBe(0);
      expect(p99).toBeLessThan(250);
    }
  });

  test.each([steady, exponential])('beside background work in %o slices', (time) => {
    for (const seed of [1, 2, 3]) expect(play.backgroundWork({ controller, seed }, { time }).refused).toBe(0);
  });

  test.each([200, 10_000])('nor delays it, in a rush on a route that waits %d ms beside a costly one', (waitMs) => {
    const { refused, p99 } = play.rushBesideCostlyRoute(options, { waitMs });
    expect(refused).toBe(0);
    expect(p99).toBeLessThan(1.1 * waitMs + 50);
  });

  test('when a trial during a slow ramp finds nothing either way', () => {
    expect(play.slowdown({ controller, seed: 3 }, { rampMs: 10_000 }).refused).toBe(0);
  });

  test.each([64, 500])('from %d closed-loop clients', (clients) => {
    expect(play.closedLoop(options, { clients }).refused).toBe(0);
  });

  test('in a burst after a quiet minute', () => {
    expect(play.burst(options).refused).toBe(0);
  });
});
