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

  test.each([64, 500])('from %d closed-loop clients', (clients) => {
    expect(play.closedLoop(options, { clients }).refused).toBe(0);
  });

  test('in a burst after a quiet minute', () => {
    expect(play.burst(options).refused).toBe(0);
  });
});
