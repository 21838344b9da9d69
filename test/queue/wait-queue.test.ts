import fc from 'fast-check';
import { expect, test } from 'vitest';
import { WaitQueue } from '../../src/queue/wait-queue.ts';

const route = {};
const waiter = (fields) => ({
  rank: 3,
  caller: 'a',
  route,
  costMs: 1,
  patient: false,
  queuedAt: 0,
  maxWaitMs: 5000,
  ...fields,
});

function queueWith(waiters) {
  const queue = new WaitQueue();
  const places = new Map(waiters.map((one) => [one, queue.add(one, 0)]));
  const remove = (one, served) => queue.remove(places.get(one), served, 0);
  const next = () => {
    const one = queue.choose(0);
    remove(one, true);
    return one;
  };
  return { queue, next, remove };
}

test('serves every waiter once, by rank, and oldest first within a line', () => {
  const fields = fc.record({
    rank: fc.integer({ min: 1, max: 4 }),
    caller: fc.constantFrom('a', 'b', 'c'),
    route: fc.constantFrom(route, { other: true }),
    costMs: fc.double({ min: 0.01, max: 1000, noNaN: true }),
    patient: fc.boolean(),
    leaves: fc.boolean(),
  });
  const property = fc.property(fc.array(fields, { maxLength: 60 }), (all) => {
    const waiters = all.map((one, order) => waiter({ ...one, order }));
    const { queue, next, remove } = queueWith(waiters);
    for (const one of waiters) if (one.leaves) remove(one, false);
    const served = Array.from({ length: queue.size }, next);
    expect(new Set(served)).toEqual(new Set(waiters.filter((one) => !one.leaves)));
    served.forEach((one, index) => {
      for (const earlier of served.slice(0, index)) {
        const sameLine = earlier.rank === one.rank && earlier.caller === one.caller && earlier.route === one.route;
        expect(earlier.rank <= one.rank && (!sameLine || earlier.order < one.order)).toBe(true);
      }
    });
    expect(queue.firstRank).toBe(Infinity);
  });
  fc.assert(property, { seed: 1 });
});

test('gives backlogged callers equal shares of cost', () => {
  const many = (count, fields) => Array.from({ length: count }, () => waiter(fields));
  const { next } = queueWith([...many(2000, { caller: 'cheap' }), ...many(300, { caller: 'costly', costMs: 5 })]);
  const spent = { cheap: 0, costly: 0 };
  for (let turn = 0; turn < 600; turn++) {
    const { caller, costMs } = next();
    spent[caller] += costMs;
  }
  expect(spent.cheap / spent.costly).toBeCloseTo(1, 1);
});

test('a full queue gives up its least important waiter, and never a better one', () => {
  const [critical, normal] = [waiter({ rank: 1 }), waiter({ rank: 3 })];
  const { queue } = queueWith([critical, normal]);
  expect(queue.leastWanted(1)).toBe(normal);
  expect(queue.leastWanted(4)).toBeUndefined();
});
