import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { guard } from '../../src/index.ts';
import { times } from '../e2e/support.ts';
import { startAgent } from '../outbound/support.ts';

/** A deadlock outlasts the test, since nothing here gives up. `work` is what a call does when it awaits no other. */
function setUp(maxConcurrency) {
  const agent = startAgent();
  const counts = { working: 0, most: 0, done: 0 };
  const call = (task) => guard('db', task, { maxConcurrency, maxWait: '1h' });
  async function work() {
    counts.most = Math.max(counts.most, ++counts.working);
    await nextTurn();
    await nextTurn();
    counts.working--;
    counts.done++;
  }
  function expectDone(done) {
    expect(counts).toMatchObject({ working: 0, done });
    expect(counts.most).toBeLessThanOrEqual(maxConcurrency);
    expect(agent.gate()).toMatchObject({ inFlight: 0, queued: 0 });
  }
  return { call, work, expectDone };
}

const all = (count, make) => Promise.all(times(count, make));

describe.each([1, 2, 5, 8])('guards inside guards of one name, with a maxConcurrency of %i', (maxConcurrency) => {
  test('nested calls in parallel all end, within the limit', async () => {
    const { call, work, expectDone } = setUp(maxConcurrency);
    await all(20, () => call(() => work().then(() => all(4, () => call(work)))));
    expectDone(20 * 5);
  });

  test('so do three levels, with work before and after the nested calls', async () => {
    const { call, work, expectDone } = setUp(maxConcurrency);
    async function level(depth) {
      await work();
      if (depth < 3) await all(2, () => call(() => level(depth + 1)));
      await work();
    }
    await all(12, () => call(() => level(1)));
    expectDone(12 * 7 * 2);
  });

  test('so do nested calls that outlast their outer call, and those that begin after it', async () => {
    const { call, work, expectDone } = setUp(maxConcurrency);
    const nested = [];
    await all(20, () =>
      call(
        () =>
          void nested.push(
            all(3, () => call(work)),
            nextTurn().then(() => call(work)),
          ),
      ),
    );
    await Promise.all(nested);
    expectDone(20 * 4);
  });

  test('a nested call that throws gives its slot back', async () => {
    const { call, work, expectDone } = setUp(maxConcurrency);
    const failing = () => call(() => work().then(() => Promise.reject('mine'))).catch((error) => error);
    expect(await all(20, () => call(() => all(2, failing)))).toEqual(times(20, () => ['mine', 'mine']));
    expectDone(20 * 2);
  });
});
