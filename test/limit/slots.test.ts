import { expect, test } from 'vitest';
import { Slots } from '../../src/limit/slots.ts';

test.each([0.1, 0.5, 2.25, 3])('a limit of %d is the mean number in flight', (limit) => {
  const slots = new Slots();
  slots.limit = limit;
  const endings = [];
  for (let now = 0; now < 20_000; now++) {
    while (endings[0] <= now) slots.add(endings.shift(), -1);
    while (slots.closedForMs(now) === 0) {
      slots.add(now, 1);
      endings.push(now + 7);
    }
  }
  expect(slots.busyMs / 20_000).toBeCloseTo(limit, 1);
});
