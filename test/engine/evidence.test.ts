import { expect, test } from 'vitest';
import { Evidence } from '../../src/engine/resources/evidence.ts';

const BASELINE = { meanMs: 100, variance: 20 ** 2, samples: 100 };

function weigh(evidence, times, latencyMs, backlog, suspected = true) {
  for (let count = 0; count < times; count++) evidence.weigh(latencyMs, BASELINE, suspected, backlog);
  return evidence;
}

test('two long waits in an overload prove a route, and one does not', () => {
  expect(weigh(new Evidence(), 1, 5000).proven).toBe(false);
  expect(weigh(new Evidence(), 2, 500).proven).toBe(true);
});

test('nothing is proven or cleared while all is calm', () => {
  expect(weigh(new Evidence(), 50, 500, undefined, false).proven).toBe(false);
  expect(weigh(new Evidence(), 50, 100, undefined, false).cleared).toBe(false);
});

test('usual times clear a route while others wait long', () => {
  expect(weigh(new Evidence(), 10, 100, { delayMs: 200, steady: true }).cleared).toBe(true);
});

test('a queue too short to show clears no route', () => {
  expect(weigh(new Evidence(), 100, 100, { delayMs: 2, steady: true }).cleared).toBe(false);
});

test('a route that waits less than its group is not cleared', () => {
  expect(weigh(new Evidence(), 100, 120, { delayMs: 400, steady: true }).cleared).toBe(false);
});

test('a proven route is cleared only against a steady queue', () => {
  const proven = () => weigh(new Evidence(), 2, 500);
  expect(weigh(proven(), 50, 100, { delayMs: 200, steady: false }).cleared).toBe(false);
  expect(weigh(proven(), 20, 100, { delayMs: 200, steady: true }).cleared).toBe(true);
});
