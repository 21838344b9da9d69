import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bracket, nextRate } from '../../../src/cli/capacity/search.ts';

const RANGE = { fromPerSecond: 10, maxPerSecond: 10_000 };

function search(holds, range = RANGE) {
  const trials = [];
  for (let rate = nextRate(trials, range); rate !== undefined; rate = nextRate(trials, range)) {
    trials.push({ ratePerSecond: rate, held: holds(rate, trials.length) });
    if (trials.length > 100) throw new Error('The search does not end');
  }
  return { knee: bracket(trials).held?.ratePerSecond ?? 0, rates: trials.map((trial) => trial.ratePerSecond) };
}

test('finds any capacity to within 6%, in a few steps, never offering more than is allowed', () => {
  for (let capacity = 0; capacity < 12_000; capacity += 1 + Math.floor(capacity / 50)) {
    const { knee, rates } = search((rate) => rate <= capacity);
    expect(knee).toBeLessThanOrEqual(capacity);
    expect(knee).toBeGreaterThanOrEqual(Math.min(capacity, 10_000) / 1.06);
    expect(rates.length).toBeLessThanOrEqual(16);
    expect(Math.max(...rates)).toBeLessThanOrEqual(Math.min(10_000, Math.max(10, 2 * capacity)));
  }
});

test('the gate is exact, though the knee is not', () => {
  for (let minPerSecond = 480; minPerSecond <= 520; minPerSecond++) {
    const { knee } = search((rate) => rate <= 500, { ...RANGE, minPerSecond });
    expect(knee >= minPerSecond).toBe(minPerSecond <= 500);
  }
});

test('one pause on the way up is not taken for the knee', () => {
  for (let pausedStep = 0; pausedStep < 7; pausedStep++) {
    expect(search((rate, step) => rate <= 1000 && step !== pausedStep).knee).toBeGreaterThan(940);
  }
});

test('ends whatever the service does', () => {
  fc.assert(
    fc.property(fc.infiniteStream(fc.boolean()), (verdicts) => search(() => verdicts.next().value).knee <= 10_000),
    { seed: 3, numRuns: 500 },
  );
});
