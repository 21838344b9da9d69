import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PRIORITIES } from '../../src/base/priority.ts';
import { Batcher } from '../../src/outbound/batcher.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const turn = () => new Promise(setImmediate);
const outcome = (promise) => promise.catch((error) => error.reason ?? error.name);

/** A batcher whose backend calls end when the test says so. */
function setUp(settings = {}) {
  const clock = new VirtualClock();
  const calls = [];
  const batcher = new Batcher(
    { name: 'save', maxSize: 3, maxWaitMs: 100, maxPending: 10, maxConcurrency: 1, adaptive: false, ...settings },
    {
      clock,
      soon: (task) => clock.after(0, task),
      send: (items, priority) =>
        new Promise((resolve) => calls.push({ items, priority, at: clock.time, end: () => resolve(items) })),
    },
  );
  const add = (item, priority = 'normal', signal = undefined) => outcome(batcher.add(item, priority, signal));
  return { clock, calls, batcher, add, sent: () => calls.map((call) => call.items) };
}

test('a full batch goes at once, and a partial one maxWaitMs after its first item', () => {
  const { clock, calls, add, sent } = setUp({ maxConcurrency: 5 });
  [1, 2, 3].forEach((item) => add(item));
  clock.advance(30);
  add(4);
  clock.advance(60);
  add(5);
  clock.advance(1000);
  expect(sent()).toEqual([
    [1, 2, 3],
    [4, 5],
  ]);
  expect(calls.map((call) => call.at)).toEqual([0, 130]);
  expect(clock.pending).toBe(0);
});

test('adaptive: nothing waits for an idle backend, and what gathers meanwhile goes when it is done', async () => {
  const { clock, calls, add, sent } = setUp({ adaptive: true, maxConcurrency: 5 });
  add(1);
  clock.advance(5);
  add(2);
  clock.advance(5);
  add(3);
  calls[0].end();
  await turn();
  add(4);
  clock.advance(500);
  expect(sent()).toEqual([[1], [2, 3], [4]]);
  expect(calls.map((call) => call.at)).toEqual([0, 10, 110]);
});

test('a backlog is sent by priority, and each batch keeps the order of arrival', async () => {
  const { calls, add, sent } = setUp();
  [1, 2, 3].forEach((item) => add(item));
  add('a', 'low');
  add('b', 'normal');
  add('c', 'critical');
  add('d', 'high');
  calls[0].end();
  await turn();
  expect(sent()[1]).toEqual(['b', 'c', 'd']);
  expect(calls[1].priority).toBe('critical');
});

test('when full, the least important item is the one refused', async () => {
  const { add, batcher } = setUp({ maxSize: 1, maxPending: 2 });
  add('running');
  add('older', 'low');
  const newer = add('newer', 'low');
  expect(await add('equal', 'low')).toBe('queue-full');
  add('urgent', 'critical');
  expect(await newer).toBe('queue-full');
  expect(batcher.pending).toBe(2);
});

test('an aborted item is not sent, and one already sent releases only its caller', async () => {
  const { clock, calls, add, sent } = setUp();
  const [early, late] = [new AbortController(), new AbortController()];
  const results = [add(1, 'normal', early.signal), add(2, 'normal', late.signal)];
  early.abort();
  results.push(add(3), add(4, 'normal', early.signal));
  clock.advance(100);
  late.abort();
  expect(await results[1]).toBe('AbortError');
  calls[0].end();
  expect(await Promise.all(results)).toEqual(['AbortError', 'AbortError', 3, 'AbortError']);
  expect(sent()).toEqual([[2, 3]]);
});

test('flush does not wait for items that came after it', async () => {
  const { calls, add, batcher } = setUp();
  add(1);
  const flushed = batcher.flush();
  add(2);
  calls[0].end();
  await flushed;
  expect(batcher.pending).toBe(1);
});

test('whatever happens, each item is sent once or its caller is told, within the bounds', async () => {
  const step = fc.oneof(
    { weight: 5, arbitrary: fc.record({ add: fc.constantFrom(...PRIORITIES) }) },
    fc.record({ abort: fc.nat() }),
    fc.record({ end: fc.nat() }),
    fc.record({ waitMs: fc.nat(150) }),
    fc.record({ flush: fc.constant(true) }),
  );
  const size = fc.integer({ min: 1, max: 5 });
  const settings = fc.record({ maxSize: size, maxPending: size, maxConcurrency: size, adaptive: fc.boolean() });
  const property = fc.asyncProperty(settings, fc.array(step, { size: 'medium' }), async (bounds, steps) => {
    const { clock, calls, batcher, add, sent } = setUp(bounds);
    const callers = [];
    const running = () => calls.filter((call) => !call.ended);
    const end = (call) => call && ((call.ended = true), call.end());
    for (const next of steps) {
      const controller = new AbortController();
      if (next.add) callers.push({ controller, result: add(callers.length, next.add, controller.signal) });
      if ('abort' in next) callers[next.abort % callers.length]?.controller.abort();
      if ('end' in next) end(running()[next.end % running().length]);
      if (next.flush) void batcher.flush();
      clock.advance(next.waitMs ?? 0);
      await turn();
      expect(batcher.pending).toBeLessThanOrEqual(bounds.maxPending);
      expect(running().length).toBeLessThanOrEqual(bounds.maxConcurrency);
    }
    const closed = batcher.close();
    expect(await add('late')).toBe('closing');
    for (; running().length > 0; await turn()) running().forEach(end);
    await closed;

    const items = sent().flat();
    expect(new Set(items).size).toBe(items.length);
    expect(sent().every((batch) => batch.length >= 1 && batch.length <= bounds.maxSize)).toBe(true);
    for (const [item, { controller, result }] of callers.entries()) {
      const expected = items.includes(item) ? item : 'queue-full';
      expect(controller.signal.aborted ? [expected, 'AbortError'] : [expected]).toContain(await result);
    }
    expect(clock.pending).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
