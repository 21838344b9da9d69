import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { FixedLimiter, TENURE } from '../../src/engine/limiter.ts';
import { NO_RULES, Permit } from '../../src/engine/permit.ts';

/** A new permit, and a limiter of each tenure. `held()` gives their slots in use, shortest tenure first. */
function setUp() {
  const issuer = { finish: vi.fn(), cancel: vi.fn() };
  const terms = { priority: 'normal', rank: 3, deadlineAt: Infinity };
  const permit = new Permit(issuer, { terms, rules: NO_RULES }, 0);
  const limiters = Object.entries(TENURE).map(([name, tenure]) => Object.assign(new FixedLimiter(name), { tenure }));
  const waiter = { permit, rank: 3, caller: '', route: {}, costMs: 1, patient: false, queuedAt: 0, maxWaitMs: 1000 };
  const become = {
    new() {},
    waiting: () => permit.wait({}),
    running: () => permit.start(limiters, 0),
    ended: () => permit.end(0),
  };
  const enqueue = (limiter = limiters[0]) => permit.enqueue(limiter, waiter, 0);
  return { issuer, permit, limiters, become, enqueue, held: () => limiters.map(({ slots }) => slots.inFlight) };
}

const statesOf = (permit) => ['waiting', 'running', 'ended'].filter((state) => permit[state]);

test.each([
  ['new', 'waiting'],
  ['new', 'running'],
  ['new', 'ended'],
  ['waiting', 'running'],
  ['waiting', 'ended'],
  ['running', 'ended'],
])('a permit that is %s can become %s, and holds slots only while it runs', (from, to) => {
  const { permit, become, held } = setUp();
  become[from]();
  become[to]();
  expect(statesOf(permit)).toEqual([to]);
  expect(held()).toEqual(to === 'running' ? [1, 1, 1] : [0, 0, 0]);
});

test.each([
  ['waiting', 'waiting'],
  ['running', 'waiting'],
  ['running', 'running'],
  ['ended', 'waiting'],
  ['ended', 'running'],
  ['ended', 'ended'],
])('a permit that is %s cannot become %s, and trying changes nothing', (from, to) => {
  const { permit, become, held } = setUp();
  become[from]();
  const before = held();
  expect(become[to]).toThrow(`A permit that is ${from} cannot become ${to}.`);
  expect([statesOf(permit), held()]).toEqual([[from], before]);
});

test.each(['new', 'running', 'ended'])('a permit that is %s cannot join a queue', (state) => {
  const { limiters, become, enqueue } = setUp();
  become[state]();
  expect(enqueue).toThrow('Only a waiting permit');
  expect(limiters[0].queue.size).toBe(0);
});

test('it is in one queue at a time, and must leave that before it starts or ends', () => {
  const { permit, limiters, become, enqueue, held } = setUp();
  const queued = () => limiters.map(({ queue }) => queue.size);
  become.waiting();
  enqueue();
  expect(() => enqueue(limiters[1])).toThrow('in no queue');
  for (const next of [become.running, become.ended]) expect(next).toThrow('must leave its queue first');
  expect([queued(), held()]).toEqual([
    [1, 0, 0],
    [0, 0, 0],
  ]);

  permit.dequeue(true, 0);
  permit.dequeue(true, 0);
  enqueue(limiters[1]);
  expect(queued()).toEqual([0, 1, 0]);
  expect(permit.queuedAt).toBe(limiters[1]);
});

test('a timer is cancelled once, when it is replaced or the permit leaves its queue', () => {
  const { permit, become } = setUp();
  const cancels = [vi.fn(), vi.fn()];
  const counts = () => cancels.map(({ mock }) => mock.calls.length);
  become.waiting();
  for (const cancel of cancels) permit.setTimer(cancel);
  expect(counts()).toEqual([1, 0]);
  permit.dequeue(false, 0);
  permit.dequeue(false, 0);
  expect(counts()).toEqual([1, 1]);
});

test.each([
  ['new', 0, 0],
  ['waiting', 0, 1],
  ['running', 1, 0],
  ['ended', 0, 0],
])('while it is %s, its issuer hears of %i finish and %i cancel', (state, finishes, cancels) => {
  const { issuer, permit, become } = setUp();
  become[state]();
  permit.finish('success');
  permit.cancel();
  expect([issuer.finish.mock.calls.length, issuer.cancel.mock.calls.length]).toEqual([finishes, cancels]);
});

test('slots go back by tenure, and come back with a new start time when the client no longer sets the pace', () => {
  const { permit, become, held } = setUp();
  become.running();
  permit.keepOnly(TENURE.working, 1);
  permit.resume(2);
  expect([held(), permit.measured, permit.startedAt]).toEqual([[0, 1, 1], true, 0]);
  permit.keepOnly(TENURE.whole, 3);
  expect([held(), permit.measured]).toEqual([[0, 0, 1], false]);
  permit.resume(4);
  expect([held(), permit.measured, permit.startedAt]).toEqual([[1, 1, 1], true, 4]);
});

test('work that took no slot is not measured', () => {
  const { permit } = setUp();
  permit.start([], 0);
  expect([permit.running, permit.measured]).toEqual([true, false]);
});

test('in any order of steps, no slot is taken twice, a whole one is kept, and the end gives all back', () => {
  const steps = fc.array(fc.constantFrom(...Object.keys(TENURE), 'resume'));
  const property = fc.property(steps, steps, (running, afterwards) => {
    const { permit, become, held } = setUp();
    const take = (step) => (step === 'resume' ? permit.resume(0) : permit.keepOnly(TENURE[step], 0));
    become.running();
    for (const step of running) {
      take(step);
      expect(['1,1,1', '0,1,1', '0,0,1']).toContain(held().join());
    }
    become.ended();
    expect(held()).toEqual([0, 0, 0]);
    afterwards.forEach(take);
    expect(held()).toEqual([0, 0, 0]);
  });
  fc.assert(property, { seed: 1 });
});
