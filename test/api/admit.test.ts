import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { admit, classify, current, ShedError } from '../../src/index.ts';
import { connectTo, latch, startAgent } from '../attach/http2/support.ts';
import { until } from '../attach/net/support.ts';
import { runCli } from '../config/support.ts';
import { clientOf, times } from '../e2e/support.ts';
import { installed } from '../hosts/hosts.mjs';
import { requireInstalled } from '../hosts/support.ts';
import { scratch } from '../support/process.ts';
import { poolOfOne } from './held-pool.ts';

const DEFERRED = { match: '/api', priority: 'deferred' };
const POLICY = { routes: [DEFERRED], queue: { maxWait: '50s' } };
/** Behind one waiter of a higher class, the next is refused at once. */
const FULL = { ...POLICY, queue: { maxWait: '50s', maxLength: 1 } };

async function listen(handler) {
  const server = http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return clientOf(server.address().port).send;
}

/** Answers with what `handle` gives, or with why it was refused. */
const answering = (handle) => async (request, response) => {
  try {
    response.end(String(await handle(new URL(request.url, 'http://host').searchParams, request, response)));
  } catch (error) {
    response.writeHead(error.status ?? 500, error.headers).end(error.reason ?? error.stack);
  }
};

const counts = (agent) =>
  Object.fromEntries(agent.snapshot().traffic.map((row) => [row.priority, [row.offered, row.admitted, row.completed]]));

/** A service whose pool is held, and whose door has closed with one request of class `filler` waiting at it. */
async function jammed({ policy = POLICY, filler = 'low' } = {}) {
  const { agent, reaches } = startAgent(policy);
  const pool = poolOfOne();
  const [order, asked, outcomes] = [[], [], []];
  const send = await listen(
    answering(async (query) => {
      const decisions = await Promise.allSettled(
        query
          .getAll('as')
          .map((priority, index) => sleep(5 * index).then(() => asked.push(priority) && admit({ priority }))),
      );
      if (query.has('name')) outcomes.push(...decisions.map(({ reason }) => reason?.reason ?? 'admitted'));
      if (decisions[0].reason) throw decisions[0].reason;
      await pool.query(() => query.has('name') && order.push(query.get('name')));
      return current().priority;
    }),
  );
  const state = () => agent.snapshot().resources.find(({ name }) => name === 'db');
  // Requests are followed to the pool only once it has had a queue.
  while (!state()?.routes.length) await Promise.all(times(5, () => send('/api?as=exempt')));
  const free = await pool.hold();
  const fillers = times(3, () => send('/api?as=exempt'));
  await until(() => expect(state().queued).toBe(3));
  fillers.push(send(`/api?as=${filler}`));
  await until(() => expect(state().queuedAtDoor).toBe(1));
  async function release() {
    await free();
    await Promise.all(fillers);
    await reaches({ inFlight: 0, queued: 0 });
  }
  const waiting = (count) => until(() => expect(state().queuedAtDoor).toBe(1 + count));
  return { agent, send, order, asked, outcomes, release, waiting };
}

test('a request is counted once, in the class that it names, at once or after awaits', async () => {
  const { agent, reaches } = startAgent(POLICY);
  const send = await listen(
    answering(async (query) => {
      const before = current().priority;
      if (query.has('late')) await sleep(5);
      if (query.has('as')) await admit({ priority: query.get('as'), caller: 7 });
      return `${before} ${current().priority}`;
    }),
  );
  const bodies = [];
  for (const query of ['as=high', 'as=high&late', 'as=low&late', 'as=exempt', '', 'late']) {
    bodies.push((await send(`/api?${query}`)).body);
  }
  expect(bodies).toEqual(['high', 'high', 'low', 'exempt', 'normal', 'normal'].map((named) => `normal ${named}`));
  await reaches({ inFlight: 0, queued: 0 });
  expect(counts(agent)).toEqual({ exempt: [1, 1, 1], high: [2, 2, 2], normal: [2, 2, 2], low: [1, 1, 1] });
});

test('it finds its request behind a body parser, when the body comes late', async () => {
  startAgent(POLICY);
  const app = express().post('/api', express.json(), async ({ body }, response) => {
    await admit(body);
    response.send(current().priority);
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const headers = { 'content-type': 'application/json' };
  const request = http.request({
    host: '127.0.0.1',
    port: server.address().port,
    path: '/api',
    method: 'POST',
    headers,
  });
  request.flushHeaders();
  await once(server, 'request');
  const [response] = await once(request.end('{ "priority": "critical" }'), 'response');
  expect((await response.toArray()).join('')).toBe('critical');
});

test.each(['request', 'stream'])('on HTTP/2, it finds its request from the events of a %s', async (event) => {
  const { agent, reaches } = startAgent(POLICY);
  const server = http2.createServer().on(event, (source, response) => {
    source.once('data', async (priority) => {
      await admit({ priority: String(priority) });
      (event === 'stream' ? source : response).end(current().priority);
    });
  });
  const stream = (await connectTo(server)).open('/api', { ':method': 'POST' });
  await reaches({ inFlight: 1 });
  expect(await stream.end('high').answer).toMatchObject({ status: 200, body: 'high' });
  await reaches({ inFlight: 0 });
  expect(counts(agent)).toEqual({ high: [1, 1, 1] });
});

test('a call after the decision, or after the answer, changes nothing', async () => {
  const { agent, reaches } = startAgent(POLICY);
  const seen = [];
  const send = await listen(async ({ url }, response) => {
    if (url.endsWith('twice')) await admit({ priority: 'low' });
    else await once(response.end(), 'close');
    await admit({ priority: 'critical' });
    seen.push(current().priority);
    response.end();
  });
  for (const path of ['/api?twice', '/api?answered']) await send(path);
  await until(() => expect(seen).toEqual(['low', 'normal']));
  await reaches({ inFlight: 0 });
  expect(counts(agent)).toEqual({ normal: [1, 1, 1], low: [1, 1, 1] });
});

test('it resolves, and names nothing, outside a request, on other routes, and once classify() has named the class', async () => {
  await admit({ priority: 'low' });
  startAgent({ routes: [DEFERRED, { match: '/fixed', priority: 'high' }] });
  onTestFinished(classify(({ url }) => (url.endsWith('known') ? { priority: 'critical' } : undefined)));
  const send = await listen(answering(() => admit({ priority: 'low' }).then(() => current().priority)));
  const answers = await Promise.all(['/fixed', '/other', '/api?known'].map((path) => send(path)));
  expect(answers.map(({ body }) => body)).toEqual(['high', 'normal', 'critical']);
});

test.each([
  ['high', /takes an object/],
  [null, /takes an object/],
  [{ priority: 'urgent' }, /"urgent" is not a priority/],
  [{ priority: 'deferred' }, /"deferred" is not a priority/],
  [{ prority: 'high' }, /no option "prority".*priority/],
  [{ caller: { id: 7 } }, /caller: It must be a name or an id/],
])('admit(%j) rejects, and names the cause', async (options, message) => {
  await expect(admit(options)).rejects.toThrow(message);
});

test('what a lookup did not find is left at its default', async () => {
  for (const options of [undefined, { priority: null, caller: null }, { priority: undefined, caller: '' }]) {
    await expect(admit(options)).resolves.toBeUndefined();
  }
});

test('requests reach a held pool in the order of the classes that they name', async () => {
  const { send, order, release, waiting } = await jammed();
  const answers = [];
  for (const name of ['low', 'normal', 'high', 'critical']) {
    answers.push(send(`/api?as=${name}&name=${name}`));
    await waiting(answers.length);
  }
  await release();
  expect((await Promise.all(answers)).map(({ body }) => body)).toEqual(['low', 'normal', 'high', 'critical']);
  expect(order).toEqual(['critical', 'high', 'normal', 'low']);
});

test('calls that are made while it waits share one decision, at the best of their classes', async () => {
  const { agent, send, asked, outcomes, release } = await jammed();
  const answer = send('/api?as=low&as=high&as=normal&name=batch');
  await until(() => expect(asked).toContain('normal'));
  await release();
  expect((await answer).body).toBe('high');
  expect(outcomes).toEqual(['admitted', 'admitted', 'admitted']);
  expect(counts(agent).high).toEqual([1, 1, 1]);
  expect(counts(agent).normal).toBeUndefined();
});

test('a refusal is repeated to later calls, and counted once', async () => {
  const { agent, send, order, outcomes, release } = await jammed({ policy: FULL, filler: 'high' });
  expect(await send('/api?as=low&as=critical&name=refused')).toMatchObject({ status: 503, body: 'queue-full' });
  await release();
  expect([order, outcomes]).toEqual([[], ['queue-full', 'queue-full']]);
  expect(counts(agent).low).toEqual([1, 0, 0]);
  expect(counts(agent).critical).toBeUndefined();
});

test('when its client leaves, the wait ends in a refusal and the work is not done', async () => {
  const { send, order, outcomes, release, waiting } = await jammed();
  const answer = send('/api?as=low&name=leaver');
  await waiting(1);
  answer.leave();
  await answer;
  await release();
  expect([order, outcomes]).toEqual([[], ['client-left']]);
});

test.each([
  ['shadow mode', (agent) => agent.update({ ...POLICY, mode: 'shadow', log: { level: 'silent' } })],
  ['stop()', (agent) => agent.stop()],
])('%s lets those that wait go on, and holds no more', async (_name, change) => {
  const { agent, send, outcomes, release, waiting } = await jammed();
  const answers = [send('/api?as=low&name=before')];
  await waiting(1);
  change(agent);
  answers.push(send('/api?as=low&name=after'));
  await until(() => expect(outcomes).toEqual(['admitted', 'admitted']));
  await release();
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 200]);
});

test('rate limits apply before the handler, and are spent once', async () => {
  startAgent({ ...POLICY, limits: [{ name: 'api', allow: '2/h' }] });
  let handled = 0;
  const send = await listen(answering(() => admit({ priority: 'critical' }).then(() => ++handled)));
  const statuses = [];
  for (let count = 0; count < 3; count++) statuses.push((await send('/api')).status);
  expect([statuses, handled]).toEqual([[200, 200, 429], 2]);
});

test('a request keeps its place under maxConcurrency from its start to its end', async () => {
  const { reaches } = startAgent({ ...POLICY, routes: [{ ...DEFERRED, maxConcurrency: 1 }] });
  const { open, opened } = latch();
  const steps = [];
  const send = await listen(
    answering(async () => {
      steps.push('begin');
      await admit({ priority: 'high' });
      await opened;
      steps.push('end');
    }),
  );
  const answers = [send('/api'), send('/api')];
  await reaches({ inFlight: 1, queued: 1 });
  open();
  await Promise.all(answers);
  expect(steps).toEqual(['begin', 'end', 'begin', 'end']);
  await reaches({ inFlight: 0, gates: expect.not.arrayContaining([expect.objectContaining({ inFlight: 1 })]) });
});

const FRAMEWORKS = {
  Express: (handle) => express().use(handle),
  async Fastify(handle) {
    const app = await Fastify().get('/api', handle).ready();
    return app.routing;
  },
  Koa(handle, skip) {
    requireInstalled({ name: 'Koa', installed }, skip);
    const Koa = createRequire(new URL('../hosts/heavy/', import.meta.url))('koa');
    return Object.assign(new Koa(), { silent: true }).use(handle).callback();
  },
};

test.for(Object.keys(FRAMEWORKS))('%s answers an uncaught refusal with 503 and Retry-After', async (name, { skip }) => {
  let thrown;
  const handler = await FRAMEWORKS[name](
    () => admit({ priority: 'low' }).catch((error) => Promise.reject((thrown = error))),
    skip,
  );
  const { release } = await jammed({ policy: FULL, filler: 'high' });
  const { status, headers } = await (await listen(handler))('/api');
  expect(thrown).toBeInstanceOf(ShedError);
  expect([status, headers['retry-after']]).toEqual([503, String(Math.ceil(thrown.retryAfterMs / 1000))]);
  await release();
});

test('check accepts a deferred route, and explain says where its class comes from', async () => {
  const cwd = scratch({ 'spillway.yaml': JSON.stringify(POLICY) });
  const [check, explain] = await Promise.all(
    [
      ['check', '--strict'],
      ['explain', 'spillway.yaml', 'POST /api'],
    ].map((args) => runCli(args, { cwd })),
  );
  expect(check.code, check.output).toBe(0);
  expect(explain.output).toMatch(/normal.*until the app calls admit\(\)/);
});
