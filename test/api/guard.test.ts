import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test, vi } from 'vitest';
import { current, guard, mayRetry, ShedError, withPriority } from '../../src/index.ts';
import { workContext } from '../../src/platform/context.ts';
import { failure, startAgent, until } from '../outbound/support.ts';
import { runNode } from '../support/process.ts';

const throwing = (error) => () => Promise.reject(error);
const withStatus = (status) => Object.assign(new Error(`status ${status}`), { status });

/** Takes the guard's one slot, and returns the function that frees it. */
function occupy(name, options = {}) {
  let free;
  const done = guard(name, () => new Promise((resolve) => (free = resolve)), { maxConcurrency: 1, ...options });
  return () => (free(), done);
}

async function failTimes(times, name, error, options) {
  for (let count = 0; count < times; count++) await failure(guard(name, throwing(error), options));
}

test('results and errors pass through, synchronous ones too, and every slot comes back', async () => {
  const agent = startAgent();
  const error = new Error('mine');
  const thrower = () => {
    throw error;
  };
  expect(await guard('db', () => 1, { maxConcurrency: 1 })).toBe(1);
  expect(await guard('db', async () => 2)).toBe(2);
  for (const work of [thrower, throwing(error)]) expect(await failure(guard('db', work))).toBe(error);
  expect(await failure(guard('db', throwing(null)))).toBe(null);
  expect(agent.gate()).toMatchObject({ name: 'db', limit: 1, inFlight: 0 });
});

test.each([{}, { allow: '4/s' }])('with %j, waiters go by priority, each in its own async context', async (options) => {
  startAgent();
  const storage = new AsyncLocalStorage();
  const order = [];
  const free = occupy('db', options);
  const calls = ['low', 'normal', 'critical'].map((priority) =>
    storage.run(priority, () =>
      withPriority(priority, () => guard('db', () => order.push(`${storage.getStore()} ${current().priority}`))),
    ),
  );
  await Promise.all([free(), ...calls]);
  expect(order).toEqual(['critical critical', 'normal normal', 'low low']);
});

test('refused work never runs, and the fallback serves refusals only', async () => {
  startAgent();
  const work = vi.fn();
  const fallback = (error) => error.reason;
  const free = occupy('db', { maxWait: 10 });
  const error = await failure(guard('db', work));
  expect(error).toBeInstanceOf(ShedError);
  expect(error.message).toBe('A call to the guard "db" was refused. This work is at its concurrency limit.');
  expect(await guard('db', work, { fallback })).toBe('max-concurrency');
  expect(await failure(guard('db', work, { fallback: throwing('no fallback') }))).toBe('no fallback');
  await free();
  expect(await failure(guard('db', throwing('mine'), { fallback }))).toBe('mine');
  expect(work).not.toHaveBeenCalled();
});

test('the deadline and a signal each end the wait', async () => {
  const agent = startAgent();
  const work = vi.fn();
  const free = occupy('db');
  const context = { priority: 'normal', deadlineAt: performance.now() + 20 };
  expect((await failure(workContext.run(context, () => guard('db', work)))).reason).toBe('deadline');
  const controller = new AbortController();
  const aborted = failure(guard('db', work, { signal: controller.signal }));
  controller.abort('left');
  expect([await aborted, await failure(guard('db', work, { signal: controller.signal }))]).toEqual(['left', 'left']);
  expect(agent.gate().queued).toBe(0);
  await free();
  expect(work).not.toHaveBeenCalled();
});

test.each([new Error('No such user'), withStatus(429), withStatus(503)])(
  'with no options, no number of "%s" errors makes it refuse',
  async (error) => {
    startAgent();
    await failTimes(500, 'login', error);
    expect(await guard('login', () => 'ok')).toBe('ok');
  },
);

test.each([
  ['any error', new Error('down'), {}, 'open'],
  ['a 500', withStatus(500), {}, 'open'],
  ['a timeout', new DOMException('', 'TimeoutError'), {}, 'open'],
  ['a 404', withStatus(404), {}, 'closed'],
  ['an abort', new DOMException('', 'AbortError'), {}, 'closed'],
  ['a refusal further in', new ShedError('x', { reason: 'saturated', retryAfterMs: 0 }), {}, 'closed'],
  ['what isFailure excuses', new Error('declined'), { isFailure: () => false }, 'closed'],
  ['what isFailure blames', withStatus(404), { isFailure: () => true }, 'open'],
])('%s leaves a breaker %s', async (_, error, options, state) => {
  const agent = startAgent();
  await failTimes(10, 'pay', error, { breaker: true, ...options });
  expect(agent.snapshot().outbound[0].breaker.state).toBe(state);
  expect(mayRetry('pay')).toBe(state === 'closed');
});

test('an isFailure that throws changes nothing for the caller', async () => {
  const agent = startAgent();
  expect(await failure(guard('db', throwing('mine'), { isFailure: (error) => error.a.b }))).toBe('mine');
  expect(agent.snapshot().faults).not.toEqual(agent.expectedFaults);
  agent.expectedFaults = agent.snapshot().faults;
});

test('the throttle reads a returned Response', async () => {
  startAgent();
  const limited = () => new Response(null, { status: 429, headers: { 'retry-after': '60' } });
  await guard('api', limited, { throttle: true });
  expect((await failure(guard('api', limited))).reason).toBe('throttled');
  expect((await withPriority('exempt', () => guard('api', limited))).status).toBe(429);
});

test('settings last until a call gives others', async () => {
  const agent = startAgent();
  const options = { maxConcurrency: 2, breaker: { minCalls: 5 } };
  await guard('db', () => {}, options);
  await guard('db', () => {}, { fallback: () => {} });
  expect(agent.gate().limit).toBe(2);
  options.breaker.minCalls = 1;
  await guard('db', () => {}, options);
  await failTimes(3, 'db', new Error(), { maxConcurrency: 3 });
  expect([agent.gate().limit, agent.snapshot().outbound[0].breaker.state]).toEqual([3, 'open']);
});

test.each(['shadow', 'off'])('mode %s neither refuses nor delays', async (mode) => {
  const agent = startAgent({ mode });
  await failTimes(3, 'db', new Error(), { breaker: { minCalls: 1 }, allow: '1/h', maxConcurrency: 1 });
  const work = vi.fn(() => new Promise(() => {}));
  for (let count = 0; count < 3; count++) void guard('db', work);
  expect(work).toHaveBeenCalledTimes(3);
  expect(mayRetry('db')).toBe(true);
  const counted = agent.snapshot().traffic.map((row) => row.shadowRefused['breaker-open']);
  expect(counted).toEqual(mode === 'off' ? [] : [5]);
});

test('work that is usually instant is counted, and held to its cap when it turns slow', async () => {
  const agent = startAgent();
  for (let count = 0; count < 2000; count++) await guard('cache', () => count, { maxConcurrency: 3 });
  const frees = [];
  const slow = () => guard('cache', () => new Promise((resolve) => frees.push(resolve)));
  const calls = [slow(), slow(), slow(), slow()];
  expect(frees).toHaveLength(3);
  expect(agent.gate()).toMatchObject({ inFlight: 3, queued: 1 });
  await until(() => expect(frees.map((free) => free())).toHaveLength(4));
  await Promise.all(calls);
  expect(agent.snapshot().traffic).toMatchObject([{ offered: 2004, admitted: 2004, completed: 2004 }]);
  expect(agent.gate().inFlight).toBe(0);
});

test('work that outlasts its turn is seen by the gate, however quick its forerunners', async () => {
  const agent = startAgent();
  for (let count = 0; count < 2000; count++) await guard('cache', () => count, { maxConcurrency: 3 });
  const free = occupy('cache');
  await new Promise(setImmediate);
  expect(agent.gate().inFlight).toBe(1);
  await free();
  expect(agent.gate().inFlight).toBe(0);
});

test('when work hangs and its callers give up, no more of it piles up', async () => {
  const agent = startAgent();
  await guard('db', () => new Promise(setImmediate), { maxWait: 20 });
  const controller = new AbortController();
  const hang = vi.fn(() => new Promise(() => {}));
  for (let count = 0; count < 50; count++) void guard('db', hang, { signal: controller.signal });
  await new Promise((resolve) => setTimeout(resolve, 4 * agent.snapshot().traffic[0].latencyMs));
  controller.abort();
  await until(() => expect(agent.gate()?.limit).toBe(0));
  const error = await Promise.any([1, 2, 3].map(() => failure(guard('db', hang))));
  expect(error.reason).toBe('abandoned');
  expect(hang.mock.calls.length).toBeLessThan(53);
});

test('calls that are queued keep their maxWait when a later call changes it', async () => {
  const agent = startAgent();
  const call = (value, maxWait) => guard('db', () => value, { maxWait, fallback: (error) => error.reason });
  const free = occupy('db');
  const patient = [call(1, '1h'), call(2, '1h')];
  const hasty = call(3, 10);
  patient.push(call(4, '2h'));
  expect(await hasty).toBe('max-concurrency');
  expect(agent.gate()).toMatchObject({ limit: 1, inFlight: 1, queued: 3 });
  await free();
  expect(await Promise.all(patient)).toEqual([1, 2, 4]);
  expect(agent.gate()).toMatchObject({ inFlight: 0, queued: 0 });
});

test('switching to shadow lets waiting work go', async () => {
  const agent = startAgent();
  const calls = [1, 2, 3].map((value) => guard('db', () => value, { allow: '1/h', maxWait: '1d' }));
  agent.update({ mode: 'shadow' });
  expect(await Promise.all(calls)).toEqual([1, 2, 3]);
});

test('names past the limit share a guard, unless they ask for settings', async () => {
  const agent = startAgent();
  for (let id = 0; id < 5000; id++) expect(await guard(`user ${id}`, () => id)).toBe(id);
  expect(agent.snapshot().outbound).toHaveLength(501);
  await expect(guard('one more', () => {}, { allow: '1/s' })).rejects.toThrow('more than 500 guard names');
});

test.each([
  [[() => {}], 'takes a name and a function'],
  [['db', Promise.resolve()], 'takes a name and a function'],
  [['', () => {}], 'a name of 1 to 200 characters'],
  [['db', () => {}, 5], 'options as an object'],
  [['db', () => {}, { maxConcurency: 1 }], /no option "maxConcurency".*maxConcurrency/],
  [['db', () => {}, { allow: '5' }], `guard('db'): allow: "5" has no period`],
  [['db', () => {}, { breaker: { openAt: 50 } }], /breaker: .*openAt: .*50.* is not a share/],
  [['db', () => {}, { shared: true }], '"shared" needs a rate'],
  [['db', () => {}, { fallback: [] }], 'fallback: It must be a function'],
])('bad arguments %# are rejected with their cause', async (parameters, message) => {
  startAgent();
  await expect(guard(...parameters)).rejects.toThrow(message);
});

test('in a script with no agent, waiting work keeps the process alive, and no longer', async () => {
  const script = `import { guard } from 'spillway';
    const work = (n) => guard('job', async () => n, { allow: '20/s', maxConcurrency: 1 });
    Promise.all([1, 2, 3].map(work)).then((all) => console.log(all.join()));
    guard('rare', () => {}, { allow: '1/h' }).then(() => guard('rare', () => {})).catch(() => {});`;
  const app = runNode(['--input-type=module', '-e', script]);
  expect([await app.exited, app.output()]).toEqual([0, '1,2,3\n']);
});
