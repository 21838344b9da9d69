import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Gate } from '../../src/admission/gate.ts';

const route = {};
const waiter = (fields) => ({
  rank: 3,
  caller: 'a',
  route,
  cost: 1,
  patient: false,
  queuedAt: 0,
  maxWaitMs: 5000,
  ...fields,
});

function gateWith(waiters) {
  const gate = new Gate('test', 'saturated');
  const places = new Map(waiters.map((one) => [one, gate.enqueue(one, 0)]));
  const remove = (one, served) => gate.dequeue(one, places.get(one), served, 0);
  const next = () => {
    const one = gate.choose(0);
    remove(one, true);
    return one;
  };
  return { gate, next, remove };
}

test('serves every waiter once, by rank, and oldest first within a line', () => {
  const fields = fc.record({
    rank: fc.integer({ min: 1, max: 4 }),
    caller: fc.constantFrom('a', 'b', 'c'),
    route: fc.constantFrom(route, { other: true }),
    cost: fc.double({ min: 0.01, max: 1000, noNaN: true }),
    patient: fc.boolean(),
    leaves: fc.boolean(),
  });
  const property = fc.property(fc.array(fields, { maxLength: 60 }), (all) => {
    const waiters = all.map((one, order) => waiter({ ...one, order }));
    const { gate, next, remove } = gateWith(waiters);
    for (const one of waiters) if (one.leaves) remove(one, false);
    const served = Array.from({ length: gate.queued }, next);
    expect(new Set(served)).toEqual(new Set(waiters.filter((one) => !one.leaves)));
    served.forEach((one, index) => {
      for (const earlier of served.slice(0, index)) {
        const sameLine = earlier.rank === one.rank && earlier.caller === one.caller && earlier.route === one.route;
        expect(earlier.rank <= one.rank && (!sameLine || earlier.order < one.order)).toBe(true);
      }
    });
    expect(gate.firstRank).toBe(Infinity);
  });
  fc.assert(property, { seed: 1 });
});

test('gives backlogged callers equal shares of cost', () => {
  const many = (count, fields) => Array.from({ length: count }, () => waiter(fields));
  const { next } = gateWith([...many(2000, { caller: 'cheap' }), ...many(300, { caller: 'costly', cost: 5 })]);
  const spent = { cheap: 0, costly: 0 };
  for (let turn = 0; turn < 600; turn++) {
    const { caller, cost } = next();
    spent[caller] += cost;
  }
  expect(spent.cheap / spent.costly).toBeCloseTo(1, 1);
});

test('a full queue gives up its least important waiter, and never a better one', () => {
  const [critical, normal] = [waiter({ rank: 1 }), waiter({ rank: 3 })];
  const { gate } = gateWith([critical, normal]);
  expect(gate.leastWanted(1)).toBe(normal);
  expect(gate.leastWanted(4)).toBeUndefined();
});

test.each([0.1, 0.5, 2.25])('a limit of %d is the mean number in flight', (limit) => {
  const gate = new Gate('test', 'cpu');
  gate.limit = limit;
  const endings = [];
  for (let now = 0; now < 20_000; now++) {
    while (endings[0] <= now) gate.leave(endings.shift());
    while (gate.closedForMs(now) === 0) {
      gate.enter(now);
      endings.push(now + 7);
    }
  }
  expect(gate.busyMs / 20_000).toBeCloseTo(limit, 1);
});
