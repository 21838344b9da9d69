import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Job, MOST_WAITING_JOBS } from '../../src/engine/jobs.ts';
import { createBackground } from '../../src/api/background.ts';
import { background, current, guard, withPriority } from '../../src/index.ts';
import { latch, startAgent } from '../attach/http2/support.ts';
import { virtualEngine } from '../engine/support.ts';
import { runNode } from '../support/process.ts';
import { poolOfOne } from './held-pool.ts';

async function listen(handler) {
  const server = http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** In virtual time, where `add(name)` gives a job that runs until the test finishes it. */
function virtualJobs(policy) {
  const { clock, engine } = virtualEngine(policy);
  const started = [];
  function add(name, parent) {
    const job = new Job(() => started.push(name));
    engine.jobs.add(job, parent);
    clock.advance(1);
    return job;
  }
  function finish(job) {
    engine.jobs.finish(job);
    clock.advance(1);
  }
  return { clock, engine, started, add, finish };
}

test('results and errors pass through, synchronous ones too, and each job ends', async () => {
  const { agent } = startAgent();
  const error = new Error('mine');
  const thrower = () => {
    throw error;
  };
  expect(await Promise.all([background(() => 1), background(async () => 2)])).toEqual([1, 2]);
  for (const work of [thrower, () => Promise.reject(error)]) await expect(background(work)).rejects.toBe(error);
  expect(agent.snapshot().background).toEqual({ running: 0, waiting: 0 });
});

test("jobs start in order, as low work, each in its caller's async context", async () => {
  startAgent();
  const storage = new AsyncLocalStorage();
  const seen = [];
  const job = () => background(() => seen.push(`${storage.getStore()} ${current().priority}`));
  await Promise.all(['a', 'b', 'c'].map((name) => storage.run(name, () => withPriority('critical', job))));
  expect(seen).toEqual(['a low', 'b low', 'c low']);
});

test.each([
  [['work'], /takes a function/],
  [[() => {}, AbortSignal.abort()], /options as an object/],
  [[() => {}, { signal: new AbortController() }], /signal: It must be an AbortSignal/],
  [[() => {}, { priority: 'high' }], /no option "priority"/],
])('bad arguments reject, and name the cause: %#', async (args, message) => {
  await expect(background(...args)).rejects.toThrow(message);
});

test('a signal ends the wait, and once the work has begun is only passed on', async () => {
  const { agent } = startAgent();
  const reason = new Error('enough');
  await expect(background(expect.unreachable, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

  const early = new AbortController();
  const waiting = background(expect.unreachable, { signal: early.signal });
  expect(agent.snapshot().background.waiting).toBe(1);
  early.abort(reason);
  await expect(waiting).rejects.toBe(reason);

  const late = new AbortController();
  const work = () => (late.abort(reason), current().signal.reason);
  expect(await background(work, { signal: late.signal })).toBe(reason);
  expect(agent.snapshot().background).toEqual({ running: 0, waiting: 0 });
});

test('a job outlives the request that began it', async () => {
  startAgent();
  const { open, opened } = latch();
  let job;
  const url = await listen((request) => {
    job = background(() => opened.then(() => current().signal.aborted));
    current().signal.addEventListener('abort', open);
    request.socket.destroy();
  });
  await fetch(url).catch(() => {});
  expect(await job).toBe(false);
});

test('jobs nest, and their parts let the event loop turn', async () => {
  startAgent();
  const nest = (depth) => (depth === 0 ? 0 : background(async () => 1 + (await nest(depth - 1))));
  expect(await Promise.all([nest(50), nest(50)])).toEqual([50, 50]);
  let turned = false;
  await background(async () => {
    setImmediate(() => (turned = true));
    for (let count = 0; count < 3; count++) await background(() => {});
  });
  expect(turned).toBe(true);
});

test('a job that schedules itself lets others run', async () => {
  const { reaches } = startAgent();
  let stopped = false;
  const repeat = () => void (stopped || background(repeat));
  repeat();
  await background(() => (stopped = true));
  await reaches({ background: { running: 0, waiting: 0 } });
});

test('a job gives its place to its parts, and takes it back', () => {
  const { started, add, finish } = virtualJobs();
  const parent = add('parent');
  add('next');
  const part = add('part', parent);
  expect(started).toEqual(['parent', 'part']);
  finish(part);
  expect(started).toEqual(['parent', 'part']);
  finish(parent);
  expect(started).toEqual(['parent', 'part', 'next']);
});

test('a job that never ends does not hold up the rest', () => {
  const { clock, started, add } = virtualJobs();
  for (const name of ['stuck', 'next']) add(name);
  expect(started).toEqual(['stuck']);
  clock.advance(200);
  expect(started).toEqual(['stuck', 'next']);
});

test.each(['shadow', 'off'])('in mode %s, every job starts, those that waited included', (mode) => {
  const { engine, started, add } = virtualJobs();
  for (const name of 'ab') add(name);
  engine.update({ ...engine.policy, mode });
  add('c');
  expect(started).toEqual(['a', 'b', 'c']);
});

test('jobs that wait when the agent stops all run', async () => {
  const { agent } = startAgent();
  const { open, opened } = latch();
  let started = 0;
  const jobs = Array.from({ length: 500 }, () => background(() => (++started === 500 ? open() : opened)));
  agent.stop();
  await Promise.all(jobs);
  expect(started).toBe(500);
});

test('past the limit on waiting jobs, a call rejects and says what to do', async () => {
  const { jobs } = virtualEngine().engine;
  const start = () => {};
  for (let count = 0; count < MOST_WAITING_JOBS; count++) jobs.add(new Job(start));
  await expect(createBackground(() => jobs)(start)).rejects.toThrow(/1000000 background jobs are waiting already/);
});

test.each([{ maxConcurrency: 1 }, { allow: '4/s' }])(
  'a guard with %j makes a job wait, where it refuses others',
  async (limit) => {
    startAgent();
    const options = { ...limit, maxWait: '10ms' };
    const { open, opened } = latch();
    const holder = guard('db', () => opened, options);
    const jobs = background(() => Promise.all([1, 2, 3].map((result) => guard('db', () => result, options))));
    await expect(guard('db', () => 0, options)).rejects.toMatchObject({ status: limit.allow ? 429 : 503 });
    await sleep(50);
    open();
    await holder;
    expect(await jobs).toEqual([1, 2, 3]);
  },
);

test('a job inside a guard can use that guard', async () => {
  startAgent();
  const guarded = (work) => guard('db', work, { maxConcurrency: 1 });
  expect(await guarded(() => background(() => guarded(() => 'done')))).toBe('done');
});

test('a listed host makes a job wait, where it refuses others', async () => {
  const { open, opened } = latch();
  const url = await listen((_request, response) => opened.then(() => response.end()));
  const { reaches } = startAgent({ outbound: [{ host: new URL(url).host, maxConcurrency: 1, maxWait: '10ms' }] });
  const holder = fetch(url);
  await reaches({ inFlight: 1 });
  const job = background(() => fetch(url));
  await reaches({ queued: 1 });
  await expect(fetch(url)).rejects.toMatchObject({ cause: { reason: 'max-concurrency' } });
  open();
  expect([(await holder).status, (await job).status]).toEqual([200, 200]);
});

test('a job holds no connection while it waits, and cannot keep other work from one', async () => {
  const { agent, reaches } = startAgent();
  const pool = poolOfOne();
  const order = [];
  const job = (name) => background(() => pool.query(() => order.push(name)));
  const free = await background(pool.hold);
  const jobs = [job('first')];
  await reaches({ background: { running: 1 } });
  jobs.push(job('second'));
  const other = pool.query(() => order.push('other'));
  expect(agent.snapshot().resources).toMatchObject([{ inUse: 1, queued: 1 }]);
  await free();
  await Promise.all([...jobs, other]);
  expect(order.filter((name) => name !== 'other')).toEqual(['first', 'second']);
  expect(order.indexOf('other')).toBeLessThan(order.indexOf('second'));
});

test('waiting jobs keep a script alive, and it ends when they have', async () => {
  const script = runNode([
    '--eval',
    `const { background } = require('spillway');
    background(() => new Promise(() => {}));
    background(() => console.log('ran'));`,
  ]);
  expect([await script.exited, script.output()]).toEqual([0, 'ran\n']);
});
