import { expect, test } from 'vitest';
import { Pace } from '../../src/rate/pace.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

test('books slots at even intervals, up to the longest wait', () => {
  const pace = new Pace({ count: 10, windowMs: 1000 }, new VirtualClock(), 0);
  const answers = Array.from({ length: 5 }, () => pace.reserve(250));
  expect(answers.map(({ waitMs }) => waitMs)).toEqual([0, 100, 200, 300, 300]);
  expect(answers.map(({ granted }) => granted)).toEqual([true, true, true, false, false]);
});

test.each([0.5, 70, 20_000])('holds %d a second though every timer is late', (count) => {
  const clock = new VirtualClock();
  const pace = new Pace({ count, windowMs: 1000 }, clock);
  let slots = 0;
  while (clock.time < 10_000) {
    const { granted, waitMs } = pace.reserve();
    if (granted) slots++;
    else clock.advance(waitMs + 3.3);
  }
  expect(Math.abs(slots - 10 * count)).toBeLessThanOrEqual(1 + count / 100);
});

test('a new rate applies to the slots that are already booked', () => {
  const pace = new Pace({ count: 10, windowMs: 1000 }, new VirtualClock(), 0);
  for (let slot = 0; slot < 4; slot++) pace.reserve(Infinity);
  pace.setRate({ count: 100, windowMs: 1000 });
  expect(pace.reserve().waitMs).toBe(40);
});
