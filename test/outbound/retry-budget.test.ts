import { expect, test } from 'vitest';
import { RetryBudget } from '../../src/outbound/retry-budget.ts';

function drain(budget, now) {
  let retries = 0;
  while (budget.spend(now)) retries++;
  return retries;
}

test('ten retries to begin with, then one a second and a share of the successes, up to a cap', () => {
  const budget = new RetryBudget(0.25);
  const succeed = (times) => Array.from({ length: times }, () => budget.earn());
  expect([drain(budget, 0), drain(budget, 3000), drain(budget, 3_600_000)]).toEqual([10, 3, 10]);
  succeed(100);
  expect(drain(budget, 3_600_000)).toBe(25);
  succeed(10_000);
  expect(drain(budget, 3_600_000)).toBe(100);
  expect([budget.granted, budget.denied]).toEqual([148, 5]);
});
