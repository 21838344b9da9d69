import { expect, test } from 'vitest';
import { seededRandom } from '../../../src/base/random.ts';
import { poissonArrivals, weightedPicker } from '../../../src/cli/load/arrivals.ts';

const arrivals = (phases, seed = 1) => [...poissonArrivals(phases, seededRandom(seed))];

test('arrivals are Poisson: the count per interval has the rate as both its mean and its variance', () => {
  const counts = Array.from({ length: 2000 }, () => 0);
  for (const { atMs } of arrivals([{ ratePerSecond: 50, durationMs: 2_000_000 }])) counts[Math.floor(atMs / 1000)]++;
  const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
  expect(mean(counts) / 50).toBeCloseTo(1, 1.7);
  expect(mean(counts.map((count) => (count - 50) ** 2)) / 50).toBeCloseTo(1, 0.7);
});

test('each phase keeps to its own time, and a seed repeats', () => {
  const phases = [1000, 0, 100].map((ratePerSecond) => ({ ratePerSecond, durationMs: 1000 }));
  const all = arrivals(phases);
  expect(all.every(({ atMs, phase }) => Math.floor(atMs / 1000) === phase)).toBe(true);
  expect(new Set(all.map(({ phase }) => phase))).toEqual(new Set([0, 2]));
  expect(arrivals(phases)).toEqual(all);
  expect(arrivals(phases, 2)).not.toEqual(all);
});

test('kinds are picked in proportion to their shares', () => {
  const pick = weightedPicker([{ share: 1 }, { share: 9 }], seededRandom(1));
  const rare = Array.from({ length: 20_000 }, pick).filter(({ share }) => share === 1);
  expect(rare.length / 20_000).toBeCloseTo(0.1, 2);
});
