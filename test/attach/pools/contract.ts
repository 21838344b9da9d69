// What every adapter must do, in this process. drivers/all.cjs describes the drivers.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { workContext } from '../../../src/platform/context.ts';
import { freePort } from '../../support/redis.ts';
import { asPriority, createQueues } from './queues.ts';
import { eventually, hook, outcome, settled } from './support.ts';

/** Between a call and the pool there are only microtasks and ticks, so the bare library has queued it after this. */
const queued = () => nextTurn();

export function contract(driver, library, server) {
  const testIf = (feature, ...rest) => driver.lacks.includes(feature) || test(...rest);

  function open(options) {
    const pool = driver.open(library(), { url: server().url, size: 1, ...options });
    let ended;
    const end = () => (ended ??= pool.end());
    // A test that fails may leave a connection out, for which `end` would wait.
    onTestFinished(() => void outcome(end()));
    return { ...pool, end };
  }

  /** Runs `scenario` on the bare library and with the agent. Both must see the same, and no lease may be left. */
  async function likeBare(scenario, options) {
    const bare = await scenario(open(options));
    const queues = hook();
    const seen = await scenario(open(options));
    expect(seen).toEqual(bare);
    expect(queues.opened).not.toEqual([]);
    for (const queue of queues.opened) await settled(queue);
    return { seen, queue: queues.opened[0] };
  }

  /** A pool of one whose connection is out. */
  async function openFull() {
    const queues = hook();
    const pool = open();
    const held = await pool.hold();
    return { queues, pool, held, queue: queues.opened[0] };
  }

  test('opens one queue of its size, under a name with no credential', async () => {
    const queues = hook();
    const pool = open({ size: 3 });
    expect(await Promise.all(Array.from({ length: 12 }, pool.query))).toEqual(Array(12).fill(1));
    expect(queues.opened).toMatchObject([{ name: driver.resource(server().port), size: 3 }]);
    await settled(queues.opened[0]);
    expect(new Set(queues.opened[0].endings)).toEqual(new Set(['success']));
  });

  test('serves waiters in the order that the queue chooses', async () => {
    const { pool, held, queue } = await openFull();
    const served = [];
    const calls = ['low', 'normal', 'critical'].map((priority) =>
      asPriority(priority, () => pool.query().then(() => served.push(priority))),
    );
    await eventually(() => expect(queue.waiting).toBe(3));
    held.release();
    await Promise.all(calls);
    expect(served).toEqual(['critical', 'low', 'normal']);
    await settled(queue);
  });

  test('keeps to a limit below its size', async () => {
    const queues = hook();
    const pool = open({ size: 3 });
    await Promise.all([pool.query(), pool.query()]);
    const held = await pool.hold();
    const [queue] = queues.opened;
    queue.setLimit(1);
    const served = [];
    const calls = [pool.query(), pool.query(), pool.query()].map((call) => call.then(() => served.push('waiter')));
    await eventually(() => expect(queue.waiting).toBe(3));
    const other = open();
    await other.query();
    expect(served).toEqual([]);
    queue.setLimit(2);
    await Promise.all(calls);
    held.release();
    await settled(queue);
  });

  test('passes on errors from the server', async () => {
    const { seen } = await likeBare((pool) =>
      Promise.all([pool.badQuery(), pool.badQuery(), pool.query()].map(outcome)),
    );
    const refused = { message: expect.stringContaining('nothing') };
    expect(seen).toMatchObject([refused, refused, { value: 1 }]);
  });

  test('goes on after the server kills a connection', async () => {
    const queues = hook();
    const pool = open();
    for (let round = 0; round < 2; round++) {
      await expect(pool.killedQuery()).rejects.toThrow();
      // Some libraries lend the connection once more before they see that it has closed.
      await outcome(pool.query());
      expect(await pool.query()).toBe(1);
    }
    for (const queue of queues.opened) await settled(queue);
  });

  testIf('discarding', 'gives waiters a new connection when one is discarded', async () => {
    const { seen } = await likeBare(async (pool) => {
      const held = await pool.hold();
      const calls = [pool.query(), pool.query()];
      await queued();
      held.discard();
      return Promise.all(calls);
    });
    expect(seen).toEqual([1, 1]);
  });

  testIf('failed connects', 'fails every waiter when nothing listens', async () => {
    const url = server().url.replace(`:${server().port}/`, `:${await freePort()}/`);
    const scenario = (pool) => Promise.all([pool.query(), pool.query(), pool.query()].map(outcome));
    const { seen, queue } = await likeBare(scenario, { url });
    expect(seen.map(({ message }) => message)).toEqual(Array(3).fill(expect.stringContaining('ECONNREFUSED')));
    expect(queue.endings).toEqual(['failure', 'failure', 'failure']);
  });

  testIf('transactions', 'holds one lease for a transaction', async () => {
    const scenario = (pool) => Promise.all([false, true, false].map((fails) => outcome(pool.transaction(fails))));
    const { seen, queue } = await likeBare(scenario);
    expect(seen).toMatchObject([{ value: true }, { message: 'Rolled back.' }, { value: true }]);
    expect(queue.endings).toHaveLength(3);
  });

  testIf('callbacks', "keeps a request's context from one callback to the next", async () => {
    const queues = hook();
    const pool = open();
    const twice = (priority) =>
      new Promise((resolve) => {
        const finish = (error) => resolve(error ?? workContext.getStore().priority);
        asPriority(priority, () => pool.callbackQuery(() => pool.callbackQuery(finish)));
      });
    expect(await Promise.all(['low', 'high'].map(twice))).toEqual(['low', 'high']);
    expect(queues.opened[0].callers).toEqual(['low', 'high', 'low', 'high']);
    await settled(queues.opened[0]);
  });

  testIf('counter', "counts the agent's waiters as its own", async () => {
    const { seen } = await likeBare(async (pool) => {
      const held = await pool.hold();
      const calls = [pool.query(), pool.query()];
      await queued();
      const during = pool.waiting();
      held.release();
      await Promise.all(calls);
      return [during, pool.waiting()];
    });
    expect(seen).toEqual([2, 0]);
  });

  testIf('timeouts', "times a waiter out with the library's error", async () => {
    const { seen, queue } = await likeBare(async (pool) => {
      const held = await pool.hold();
      pool.limitWait(20);
      const late = await outcome(pool.query());
      const waiting = pool.waiting?.() ?? 0;
      pool.limitWait(60_000);
      held.release();
      return [late, waiting, await pool.query()];
    });
    expect(seen).toMatchObject([{ message: expect.stringMatching(/time/i) }, 0, 1]);
    expect(queue.endings.slice(-3)).toEqual(['ignored', 'success', 'success']);
  });

  testIf('timeouts', 'counts the time in both queues toward one timeout', async () => {
    const { pool, held, queue } = await openFull();
    pool.limitWait(60_000);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    // MongoDB's driver does not use the globals.
    const timers = vi.spyOn(process.getBuiltinModule('node:timers'), 'setTimeout').mockImplementation(setTimeout);
    let result;
    try {
      void outcome(pool.query()).then((seen) => (result = seen));
      await queued();
      await vi.advanceTimersByTimeAsync(40_000);
      expect(queue.waiting).toBe(1);
      queue.setLimit(2);
      await vi.advanceTimersByTimeAsync(19_000);
      expect(result).toBeUndefined();
      await vi.advanceTimersByTimeAsync(1000);
      await queued();
    } finally {
      timers.mockRestore();
      vi.useRealTimers();
    }
    expect(result.message).toMatch(/time/i);
    held.release();
    expect(await pool.query()).toBe(1);
    await settled(queue);
  });

  testIf('aborting', 'lets a waiter abort', async () => {
    const { seen } = await likeBare(async (pool) => {
      const held = await pool.hold();
      const { result, abort } = pool.abortable();
      const next = pool.query();
      await queued();
      abort();
      const aborted = await outcome(result);
      held.release();
      return [aborted, await next];
    });
    expect(seen).toMatchObject([{ message: expect.stringMatching(/aborted|canceled/) }, 1]);
  });

  testIf('queue limit', 'refuses callers beyond its own limit on waiters', async () => {
    async function scenario(pool) {
      const held = await pool.hold();
      const calls = [pool.query(), pool.query(), pool.query()].map(outcome);
      await calls[2];
      held.release();
      return Promise.all(calls);
    }
    const { seen } = await likeBare(scenario, { maxWaiting: 2 });
    expect(seen).toMatchObject([{ value: 1 }, { value: 1 }, { message: expect.stringMatching(/limit|exceeded/) }]);
  });

  testIf('queue limit', 'refuses nobody for whom the pool has room, under a lower limit', async () => {
    const queues = hook();
    const pool = open({ size: 3, maxWaiting: 1 });
    const held = await pool.hold();
    queues.opened[0].setLimit(1);
    const calls = Array.from({ length: 4 }, () => outcome(pool.query()));
    expect(await calls.pop()).toHaveProperty('error');
    held.release();
    expect(await Promise.all(calls)).toEqual(Array(3).fill({ value: 1 }));
    await settled(queues.opened[0]);
  });

  test('treats waiters at the end as the library does', async () => {
    const { queue } = await likeBare(async (pool) => {
      const held = await pool.hold();
      // Some libraries never answer a waiter once they have ended.
      const results = ['unanswered', 'unanswered'];
      results.forEach((_, index) => outcome(pool.query()).then((seen) => (results[index] = seen)));
      await queued();
      const ended = pool.end();
      await queued();
      held.release();
      await ended;
      await queued();
      return [...results];
    });
    expect(queue.closed).toBe(true);
  });

  testIf('sampling', 'serves callers that are left to the library beside those with leases', async () => {
    const { pool, held, queue } = await openFull();
    queue.passes = 3;
    const calls = Array.from({ length: 5 }, pool.query);
    await eventually(() => expect(queue.waiting).toBe(2));
    held.release();
    expect(await Promise.all(calls)).toEqual(Array(5).fill(1));
    await settled(queue);
    expect(queue.passes).toBe(0);
  });

  test('takes back a connection that went out before the hooks', async () => {
    const pool = open();
    const held = await pool.hold();
    const queues = hook();
    const calls = [pool.query(), pool.query()];
    await eventually(() => expect(queues.opened).toMatchObject([{ held: 1, waiting: 1 }]));
    held.release();
    expect(await Promise.all(calls)).toEqual([1, 1]);
    await settled(queues.opened[0]);
    expect(queues.opened[0].name).toBe(driver.resource(server().port));
  });

  test('leaves its waiters to the library when the hooks are removed', async () => {
    const { queues, pool, held, queue } = await openFull();
    const calls = [pool.query(), pool.query()];
    await eventually(() => expect(queue.waiting).toBe(2));
    queues.unhook();
    held.release();
    expect(await Promise.all(calls)).toEqual([1, 1]);
    const asked = queue.callers.length;
    await pool.query();
    expect(queue.callers).toHaveLength(asked);
    await settled(queue);
  });

  test('only passes calls on while the agent is not active', async () => {
    const { queues, pool, held, queue } = await openFull();
    const asked = queue.callers.length;
    queues.active = false;
    const call = pool.query();
    await queued();
    held.release();
    expect(await call).toBe(1);
    expect(queue.callers).toHaveLength(asked);
    await settled(queue);
  });

  test('reports a fault of its own, and serves the call', async () => {
    const fault = new Error('Broken.');
    const queues = hook(
      Object.assign(createQueues(), {
        open() {
          throw fault;
        },
      }),
    );
    expect(await open().query()).toBe(1);
    expect(new Set(queues.faults.splice(0))).toEqual(new Set([fault]));
  });
}
