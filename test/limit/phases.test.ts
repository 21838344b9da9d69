import { describe, expect, test } from 'vitest';
import {
  afterHold,
  afterLower,
  afterRaise,
  afterSearch,
  drainLimit,
  heldOn,
  isPromising,
} from '../../src/limit/saturation/phases.ts';
import { compare, limitFor, pressureOf } from '../../src/limit/saturation/verdicts.ts';

/** `throughput` is in baselines' worth of work, so a pool of 10 at its usual speed gives 10. */
const at = (concurrency, throughput, rest = {}) => ({
  concurrency,
  throughput,
  stretch: concurrency / throughput,
  perMs: throughput / 20,
  error: 0.05,
  binding: true,
  surplus: 10,
  ...rest,
});
const surge = { cause: 'surge', peak: 80, established: true };
const search = (whole, rest = {}) => ({
  name: 'search',
  alarm: surge,
  pile: { whole, stretch: whole.stretch, general: true },
  ...rest,
});
const outcome = (step) => step?.phase?.name ?? step;

describe('compare', () => {
  test.each([
    ['nothing', at(20, 10), at(40, 10.5)],
    ['little', at(20, 10, { error: 0.3 }), at(40, 10.5)],
    ['some', at(20, 10), at(40, 14)],
    ['all', at(20, 10), at(40, 20)],
  ])('finds a gain of %s', (gain, low, high) => expect(compare(low, high).gain).toBe(gain));

  test('a gain that only a shift in the mix explains is none', () => {
    expect(compare(at(20, 10), at(40, 20, { perMs: 0.5 })).gain).toBe('nothing');
  });

  test('a small step proves nothing', () => {
    expect(compare(at(20, 10), at(22, 10))).toEqual({ gain: 'some', sure: false });
  });

  test('the limit for a throughput has a pressure of 1', () => expect(pressureOf(at(limitFor(10), 10))).toBeCloseTo(1));
});

test('the first limit follows the throughput, but cuts only so far', () => {
  expect(drainLimit(surge, at(50, 10))).toBe(limitFor(10));
  expect(drainLimit(surge, at(50, 0.1))).toBe(10);
  expect(drainLimit({ ...surge, cause: 'backlog' }, at(50, 0.1))).toBe(20);
});

describe('a search', () => {
  test.each([
    ['holds once the wait has left the latency', search(at(50, 10)), at(14, 10), 'hold'],
    ['goes on while what comes may fit', search(at(50, 10)), at(14, 10, { surplus: 0.5 }), undefined],
    ['lifts a limit that holds nothing back', search(at(50, 10)), at(14, 10, { binding: false }), 'lift'],
    ['probes upward after a mild rise', search(at(19, 11)), at(14, 10), 'raise'],
    ['lifts where latency was usual all along', search(at(50, 48)), at(14, 13.5), 'lift'],
    ['cuts again while latency is high', search(at(50, 10)), at(30, 7), 'search'],
    [
      'steps down from baselines learned behind a queue',
      search(at(50, 30), { alarm: { cause: 'cold', peak: 80 } }),
      at(14, 30),
      'lower',
    ],
    [
      'takes a latency that no cut shortens for the usual one',
      search(at(60, 3), { earlier: at(10, 0.5) }),
      at(10, 0.5),
      'slower',
    ],
  ])('%s', (_name, phase, low, next) => expect(outcome(afterSearch(phase, low, low.concurrency))).toBe(next));

  test('needs a probe if only some of the work was slow', () => {
    const phase = search(at(30, 10), { pile: { whole: at(30, 10), stretch: 3, general: false } });
    expect(outcome(afterSearch(phase, at(14, 10), 14))).toBe('raise');
    expect(isPromising(phase, at(14, 10))).toBe(false);
    expect(isPromising(search(at(30, 10)), at(14, 10))).toBe(true);
  });
});

describe('a probe upward', () => {
  test.each([
    ['holds if it bought nothing', at(14, 10), at(28, 10), 'hold'],
    ['goes on while the queue does not grow', at(14, 10), at(28, 10, { surplus: 0 }), undefined],
    ['goes higher if it bought throughput', at(14, 12), at(28, 24), 'raise'],
    ['lifts once the queue has gone', at(14, 12), at(20, 17, { binding: false }), 'lift'],
    ['is checked in reverse if latency was never usual', at(14, 3), at(28, 3), 'lower'],
    ['finds a resource that is merely slower', at(14, 3), at(28, 6), 'slower'],
  ])('%s', (_name, low, high, next) => {
    expect(outcome(afterRaise({ name: 'raise', alarm: surge, low }, high, 28, Infinity))).toBe(next);
  });
});

describe('a probe downward', () => {
  const lower = (high, rest) => ({ name: 'lower', high, proven: true, established: true, ...rest });

  test.each([
    ['goes lower while that is free', lower(at(60, 10)), at(30, 10), 'lower'],
    ['holds where throughput falls at the usual latency', lower(at(14, 10)), at(7, 7), 'hold'],
    ['keeps its baselines behind the queue of other replicas', lower(at(14, 5)), at(7, 2.5), 'hold'],
    ['learns baselines afresh if they were too high', lower(at(14, 30)), at(7, 21), 'calibrate'],
    ['finds a resource that is steadily slowing down', lower(at(28, 3), { proven: false }), at(14, 1.4), 'slower'],
  ])('%s', (_name, phase, low, next) => expect(outcome(afterLower(phase, low))).toBe(next));

  test('judges each step against the full throughput', () => {
    expect(afterLower(lower(at(60, 10)), at(30, 9)).phase.high.throughput).toBe(10);
  });
});

describe('a hold', () => {
  const cutting = heldOn({ name: 'hold', verified: false }, at(14, 5));

  test('learns baselines afresh once its cuts cost throughput', () => {
    expect(afterHold(cutting, at(7, 3))).toEqual({
      phase: { name: 'calibrate', knee: expect.closeTo(11.67) },
      limit: expect.closeTo(9.33),
    });
  });

  test('goes on if they do not, or are too small to tell', () => {
    expect(afterHold(cutting, at(7, 4.9))).toBeUndefined();
    expect(afterHold(cutting, at(12, 4))).toBeUndefined();
  });

  test('forgets a run of cuts once the pressure is off', () => {
    expect(heldOn(cutting, at(8, 7)).cutFrom).toBeUndefined();
  });
});
