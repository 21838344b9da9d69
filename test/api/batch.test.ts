import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { batch } from '../../src/api/batch.ts';
import { ShedError } from '../../src/base/refusal.ts';
import { workContext } from '../../src/platform/context.ts';
import { runNode } from '../support/process.ts';

const settle = (promises) => Promise.all(promises.map((promise) => promise.catch((error) => error)));

test('each caller gets its own result, and an Error in a slot fails only that caller', async () => {
  const odd = new Error('odd');
  const half = batch(async (items) => items.map((item) => (item % 2 ? odd : item / 2)));
  const results = await Promise.allSettled([2, 3, 4].map(half));
  expect(results.map((result) => result.value ?? result.status)).toEqual([1, 'rejected', 2]);
  expect(results[1].reason).toBe(odd);
});

test('an Error from another realm rejects too, and a row that looks like one does not', async () => {
  const results = [runInNewContext('new RangeError("no such row")'), { name: 'Error', message: 'a row', stack: '' }];
  const load = batch(() => results);
  expect((await Promise.allSettled([load(0), load(1)])).map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
});

test.each([
  [{}, 2000],
  [{ maxConcurrency: 1, maxSize: 7, maxWaitMs: 0 }, 100],
  [{ maxConcurrency: 3, maxSize: 5, adaptive: true }, 100],
])('with %j, a function may load through its own batch, and the backend keeps its bound', async (options, count) => {
  let [querying, most] = [0, 0];
  const depthOf = batch(async (levels) => {
    most = Math.max(most, ++querying);
    await sleep(1);
    querying--;
    return Promise.all(levels.map(async (level) => (level === 0 ? 0 : 1 + (await depthOf(level - 1)))));
  }, options);
  const levels = Array.from({ length: count }, (_, at) => at % 4);
  expect(await Promise.all(levels.map((level) => depthOf(level)))).toEqual(levels);
  expect(most).toBeLessThanOrEqual(options.maxConcurrency ?? 10);
});

test('two batches may load through each other, and close() lets what has begun end', async () => {
  const through = (other) =>
    batch(
      async (levels) => {
        await sleep(1);
        return Promise.all(levels.map(async (level) => (level === 0 ? 0 : 1 + (await other()(level - 1)))));
      },
      { maxConcurrency: 1, maxSize: 3, maxWaitMs: 1 },
    );
  const [users, posts] = [through(() => posts), through(() => users)];
  const levels = Array.from({ length: 40 }, (_, at) => at % 5);
  expect(await Promise.all(levels.map((level, at) => (at % 2 ? users : posts)(level)))).toEqual(levels);
  expect(await Promise.all([users(4), users.close()])).toEqual([4, undefined]);
});

test('a batch that only waits for another lends no slot', async () => {
  let [running, most] = [0, 0];
  const options = { maxConcurrency: 1, maxSize: 1 };
  const last = batch(() => sleep(1), options);
  const middle = batch(async () => {
    most = Math.max(most, ++running);
    await last();
    running--;
  }, options);
  const first = batch(async () => void (await Promise.all([middle(), middle(), middle()])), options);
  await Promise.all([first(), first()]);
  expect(most).toBe(1);
});

test('a function that returns nothing has succeeded for all', async () => {
  const save = batch(async () => {});
  expect(await Promise.all([save(1), save(2)])).toEqual([undefined, undefined]);
});

test.each([
  [[1], /batch users was called with 2 item\(s\) and returned an array of 1/],
  [[1, 2, 3], /returned an array of 3/],
  [{ rowCount: 2 }, /something other than an array/],
])('the result %j fails every caller with the cause', async (result, message) => {
  const load = batch(() => result, { name: 'users' });
  for (const error of await settle([load(1), load(2)])) expect(error.message).toMatch(message);
});

test('a throw fails that batch only, however long the backlog', async () => {
  const save = batch(
    ([item]) => {
      if (item < 20_000) throw 'down';
    },
    { maxSize: 1, maxConcurrency: 1 },
  );
  const results = await settle(Array.from({ length: 20_001 }, (_, item) => save(item)));
  expect(new Set(results.slice(0, -1))).toEqual(new Set(['down']));
  expect(results.at(-1)).toBeUndefined();
});

test('the backend call has the class of its most important item, and no caller’s deadline', async () => {
  const see = batch((items) => items.map(() => workContext.getStore()), { maxSize: 2 });
  const within = (priority) => workContext.run({ priority, deadlineAt: 5 }, () => see(priority));
  const [context] = await Promise.all([within('high'), within('low')]);
  expect(context).toMatchObject({ priority: 'high', deadlineAt: Infinity });
  expect(context.signal.aborted).toBe(false);
});

test('close sends what waits, and refuses what comes later', async () => {
  const saved = [];
  const save = batch(async (items) => void saved.push(...items), { maxWaitMs: 3_600_000 });
  save(1);
  expect(save.pending).toBe(1);
  await save.close();
  expect(saved).toEqual([1]);
  await expect(save(2)).rejects.toBeInstanceOf(ShedError);
});

test('many calls share one listener on their signal', async () => {
  const { signal } = new AbortController();
  const save = batch(() => {});
  await Promise.all(Array.from({ length: 500 }, (_, item) => save(item, { signal })));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
});

test('a script that forgets to close loses nothing, and exits', async () => {
  const script = `import { batch } from 'spillway'; batch((items) => console.log(items), { maxWaitMs: 200 })(7);`;
  const app = runNode(['--input-type=module', '-e', script]);
  expect(await app.exited).toBe(0);
  expect(app.output()).toBe('[ 7 ]\n');
});

test.each([
  [{ maxSize: 0 }, 'maxSize must be a whole number from 1 up, not 0'],
  [{ maxPending: '5' }, "maxPending must be a whole number from 1 up, not '5'"],
  [{ maxWaitMs: -1 }, 'maxWaitMs must be'],
  [{ maxWait: 5 }, 'no option "maxWait"'],
  [{ adaptive: 'yes' }, 'adaptive must be true or false'],
])('%j is refused with its cause', (options, message) => {
  expect(() => batch(() => {}, options)).toThrow(message);
});

test('an unknown priority rejects the call', async () => {
  await expect(batch(() => {})(1, { priority: 'urgent' })).rejects.toThrow('"urgent" is not one of');
});
