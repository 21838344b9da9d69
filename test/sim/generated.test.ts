import { expect, test } from 'vitest';
import { runs } from './cases.ts';
import { drawService, missedBars, playService } from './generated.ts';

const SERVICES = 60;

// Nine in ten must hold where the resource is seen. Inference is known to be less sure.
test.each([
  ['pool', 6],
  ['host', 6],
  ['unseen', 18],
])(`of ${SERVICES} services with unequal routes and a scarce %s resource, at most %i miss a bar`, (kind, most) => {
  const misses = runs(SERVICES).flatMap((run) => {
    const missed = missedBars(kind, playService(run, drawService(run.seed, kind)));
    return missed.length > 0 ? [`service ${run.seed}: ${missed.join(', ')}`] : [];
  });
  expect(misses.length, misses.join('\n')).toBeLessThanOrEqual(most);
});
