import fc from 'fast-check';
import { expect, test } from 'vitest';
import { WaitQueue } from '../../src/queue/wait-queue.ts';

const route = {};
const party = (id) => ({ id, position: id / 10 });
const waiter = (fields) => ({
  rank: 3,
  caller: party(1),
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

test("serves every waiter once, by rank, and while it is calm in each caller's own order", () => {
  const fields = fc.record({
    rank: fc.integer({ min: 1, max: 4 }),
    caller: fc.constantFrom(party(1), party(2), undefined),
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
        const sameCaller = earlier.rank === one.rank && earlier.caller === one.caller;
        expect(earlier.rank <= one.rank && (!sameCaller || earlier.order < one.order)).toBe(true);
      }
    });
    expect(queue.firstRank).toBe(Infinity);
  });
  fc.assert(property, { seed: 1 });
});

test('gives backlogged callers equal shares of cost', () => {
  const many = (count, fields) => Array.from({ length: count }, () => waiter(fields));
  const { next } = queueWith([
    ...many(2000, { caller: party(1), name: 'cheap' }),
    ...many(300, { caller: party(2), name: 'costly', costMs: 5 }),
  ]);
  const spent = { cheap: 0, costly: 0 };
  for (let turn = 0; turn < 600; turn++) {
    const { name, costMs } = next();
    spent[name] += costMs;
  }
  expect(spent.cheap / spent.costly).toBeCloseTo(1, 1);
});

test('a full queue gives up its least important waiter, and never a better one', () => {
  const [critical, normal] = [waiter({ rank: 1 }), waiter({ rank: 3 })];
  const { queue } = queueWith([critical, normal]);
  expect(queue.leastWanted(1)).toBe(normal);
  expect(queue.leastWanted(4)).toBeUndefined();
});

test('under any arrivals, starts and refusals, every waiter leaves once and the queue ends empty', () => {
  const event = fc.record({
    afterMs: fc.integer({ min: 0, max: 20 }),
    rank: fc.integer({ min: 2, max: 3 }),
    caller: fc.option(fc.integer({ min: 0, max: 9 }).map(party), { nil: undefined }),
    visitor: fc.option(
      fc.integer({ min: 0, max: 9 }).map((id) => ({ ...party(id), id: 10 + id })),
      { nil: undefined },
    ),
    costMs: fc.double({ min: 0.05, max: 100, noNaN: true }),
    patient: fc.boolean(),
    serves: fc.integer({ min: 0, max: 3 }).map((draw) => draw === 0),
  });
  const property = fc.property(fc.array(event, { minLength: 300, maxLength: 400 }), (events) => {
    const queue = new WaitQueue();
    const places = new Map();
    let now = 0;
    function leave(one, served) {
      queue.remove(places.get(one), served, now);
      expect(places.delete(one)).toBe(true);
    }
    for (const { afterMs, serves, ...fields } of events) {
      const one = waiter({ ...fields, queuedAt: (now += afterMs) });
      places.set(one, queue.add(one, now));
      if (serves) leave(queue.choose(now), true);
      for (let late; (late = queue.overdue(now));) leave(late, false);
    }
    while (places.size > 0) leave(queue.choose(now), true);
    expect([queue.size, queue.firstRank, queue.oldestAt]).toEqual([0, Infinity, Infinity]);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
