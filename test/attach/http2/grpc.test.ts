import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import grpc from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { current } from '../../../src/index.ts';
import { certificate } from '../../support/certificate.ts';
import { connectTo, latch, startAgent } from './support.ts';
import { until } from '../net/support.ts';

const { status } = grpc;
const method = (path, requestStream = false, responseStream = false) => ({
  path,
  requestStream,
  responseStream,
  requestSerialize: Buffer.from,
  responseSerialize: Buffer.from,
  requestDeserialize: String,
  responseDeserialize: String,
});
const SERVICE = {
  place: method('/acme.v1.Orders/Place'),
  list: method('/acme.v1.Orders/List'),
  watch: method('/acme.v1.Orders/Watch', false, true),
  chat: method('/acme.v1.Orders/Chat', true, true),
  check: method('/grpc.health.v1.Health/Check'),
};
const echo = (call, respond) => respond(null, call.request);
const onePlace = (maxWait) => ({
  routes: [{ match: '/acme.v1.Orders/Place', maxConcurrency: 1, whenBusy: 'delay' }],
  queue: { maxWait },
});

async function serve(handlers, { channel, server: settings, secure } = {}) {
  const [private_key, cert_chain] = secure
    ? [certificate().key, certificate().cert].map((pem) => Buffer.from(pem))
    : [];
  const server = new grpc.Server(settings);
  server.addService(SERVICE, { place: echo, list: echo, check: echo, ...handlers });
  const credentials = secure
    ? grpc.ServerCredentials.createSsl(null, [{ private_key, cert_chain }])
    : grpc.ServerCredentials.createInsecure();
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', credentials);
  const Client = grpc.makeGenericClientConstructor(SERVICE, 'Orders');
  const trust = secure ? grpc.credentials.createSsl(cert_chain) : grpc.credentials.createInsecure();
  const options = { 'grpc.enable_http_proxy': 0, 'grpc.ssl_target_name_override': 'localhost', ...channel };
  const client = new Client(`127.0.0.1:${port}`, trust, options);
  onTestFinished(() => {
    client.close();
    server.forceShutdown();
  });

  /** The call, whose `outcome` is the reply or the error. */
  function begin(name, message = 'hi', pairs = {}, callOptions = {}) {
    let call;
    const outcome = new Promise((resolve) => {
      const metadata = grpc.Metadata.fromHttp2Headers(pairs);
      call = client[name](message, metadata, callOptions, (error, reply) => resolve(error ?? reply));
    });
    return Object.assign(call, { outcome });
  }
  return { server, client, begin, call: (...args) => begin(...args).outcome };
}

/** A `place` handler that answers only after `release()`. */
function slowPlace() {
  const { open: release, opened } = latch();
  const started = [];
  function place(call, respond) {
    started.push(call.request);
    void opened.then(() => respond(null, call.request));
  }
  return { place, started, release };
}

test.each([false, true])('a spent quota is RESOURCE_EXHAUSTED, by method and metadata (TLS: %s)', async (secure) => {
  const limit = { name: 'naïve 100%', match: '/acme.v1.Orders/Place', allow: '2/h', per: { header: 'x-tenant' } };
  const { total } = startAgent({ limits: [limit] });
  const { call } = await serve({}, { secure });
  const as = (tenant, name = 'place') => call(name, 'hi', { 'x-tenant': tenant });
  expect([await as('a'), await as('a'), await as('b'), await as('a', 'list')]).toEqual(['hi', 'hi', 'hi', 'hi']);
  const error = await as('a');
  expect(error.code).toBe(status.RESOURCE_EXHAUSTED);
  expect(error.details).toContain('naïve 100%');
  expect(Number(error.metadata.get('retry-after')[0])).toBeGreaterThan(60);
  expect(total('offered')).toBe(5);
});

test('overload is UNAVAILABLE, and health checks pass', async () => {
  const { reaches } = startAgent({ ...onePlace('30ms'), limits: [{ name: 'two', allow: '2/h' }] });
  const { place, release } = slowPlace();
  const { call } = await serve({ place });
  const first = call('place');
  await reaches({ inFlight: 1 });
  const { code, metadata } = await call('place', 'x'.repeat(1_000_000));
  expect([code, metadata.get('spillway-reason')]).toEqual([status.UNAVAILABLE, ['max-concurrency']]);
  expect(Number(metadata.get('grpc-retry-pushback-ms')[0])).toBeGreaterThan(0);
  release();
  expect([await first, await call('check'), await call('check'), await call('check')]).toEqual(Array(4).fill('hi'));
});

function serveWithRetries() {
  const retryPolicy = {
    maxAttempts: 3,
    initialBackoff: '0.001s',
    maxBackoff: '0.001s',
    backoffMultiplier: 1,
    retryableStatusCodes: ['RESOURCE_EXHAUSTED'],
  };
  const config = { methodConfig: [{ name: [{ service: 'acme.v1.Orders' }], retryPolicy }] };
  return serve({}, { channel: { 'grpc.service_config': JSON.stringify(config) } });
}

test.each([
  ['far off', '1/h', undefined],
  ["past the call's deadline", '1/9s', 5000],
])('a client with a retry policy fails at once if the limit allows more only %s', async (_, allow, timeoutMs) => {
  const { total } = startAgent({ limits: [{ name: 'one', allow, algorithm: 'sliding-log' }] });
  const { call } = await serveWithRetries();
  await call('place');
  const error = await call('place', 'hi', {}, timeoutMs ? { deadline: Date.now() + timeoutMs } : {});
  expect([error.code, total('offered')]).toEqual([status.RESOURCE_EXHAUSTED, 2]);
});

test("a client's retry policy follows the pushback, in place of its own backoff", async () => {
  const { total } = startAgent({ limits: [{ name: 'one', allow: '1/s', algorithm: 'sliding-log' }] });
  const { call } = await serveWithRetries();
  expect(await Promise.all([call('place'), call('place')])).toEqual(['hi', 'hi']);
  expect(total('offered')).toBeGreaterThanOrEqual(3);
});

test('methods and metadata give the class that handlers see, through interceptors too', async () => {
  startAgent({
    routes: [
      { match: { path: '/acme.v1.Orders/*', header: { 'x-plan': 'free' } }, priority: 'low' },
      { match: '/acme.v1.Orders/Place', priority: 'critical' },
    ],
  });
  const tell = (_call, respond) => sleep(1).then(() => respond(null, current().priority));
  const interceptors = [(_method, call) => new grpc.ServerInterceptingCall(call)];
  const { call } = await serve({ place: tell, list: tell }, { server: { interceptors } });
  const calls = [call('place', 'x'.repeat(200_000)), call('list'), call('place', 'hi', { 'x-plan': 'free' })];
  expect(await Promise.all(calls)).toEqual(['critical', 'normal', 'low']);
});

test('a call that runs out of time while it waits never starts, and one that is cancelled keeps no slot', async () => {
  const { reaches, total } = startAgent({ ...onePlace('30s'), trustedProxies: ['127.0.0.1'] });
  const { place, started, release } = slowPlace();
  const { begin, call } = await serve({ place });
  const first = call('place', 'first');
  await reaches({ inFlight: 1 });
  const cancelled = begin('place', 'cancelled');
  await until(() => expect(total('offered')).toBe(2));
  cancelled.cancel();
  expect((await call('place', 'late', {}, { deadline: Date.now() + 100 })).code).toBe(status.DEADLINE_EXCEEDED);
  await call('list');
  await reaches({ queued: 1 });
  release();
  expect([await first, await call('place', 'next')]).toEqual(['first', 'next']);
  expect(started).toEqual(['first', 'cancelled', 'next']);
  await reaches({ inFlight: 0, queued: 0 });
});

test.each([
  ['is cancelled', {}, (call) => call.cancel()],
  ['passes its deadline', { after: 1000 }, () => {}],
])('a call that %s holds its slot until its handler ends, and no longer', async (_name, { after }, leave) => {
  const { agent } = startAgent(onePlace('30s'));
  const { place, started, release } = slowPlace();
  const { begin, call } = await serve({ place });
  await call('list');
  const first = begin('place', 'first', {}, after ? { deadline: Date.now() + after } : {});
  await until(() => expect(started.length).toBe(1));
  leave(first);
  await first.outcome;
  await sleep(60);
  expect(agent.snapshot().inFlight).toBe(1);
  release();
  await sleep(0);
  expect(agent.snapshot().inFlight).toBe(0);
});

test('errors, throws and unknown methods reach the client as ever, and give back their slots', async () => {
  const { reaches } = startAgent();
  const place = (_call, respond) => respond({ code: status.NOT_FOUND, details: 'no such order' });
  const list = () => {
    throw new Error('broken');
  };
  const { call } = await serve({ place, list, check: undefined });
  const errors = await Promise.all([call('place'), call('list'), call('check')]);
  expect(errors.map(({ code }) => code)).toEqual([status.NOT_FOUND, status.UNKNOWN, status.UNIMPLEMENTED]);
  await reaches({ inFlight: 0 });
});

test('streams are admitted once and hold no slot, even before their first message', async () => {
  const { reaches, total } = startAgent();
  const watchers = [];
  const chat = (call) => call.on('data', (message) => call.write(message)).on('end', () => call.end());
  const { client } = await serve({ watch: (call) => watchers.push(call), chat });
  const watches = Array.from({ length: 30 }, () => client.watch('orders'));
  const chats = Array.from({ length: 30 }, () => client.chat());
  for (const message of ['one', 'two']) {
    const replies = chats.map((stream) => (stream.write(message), once(stream, 'data')));
    expect((await Promise.all(replies)).flat()).toEqual(Array(30).fill(message));
  }
  await until(() => expect(watchers.length).toBe(30));
  await reaches({ inFlight: 0 });
  expect(total('offered')).toBe(60);
  for (const watcher of watchers) watcher.write('news', () => watcher.end());
  expect((await Promise.all(watches.map((stream) => stream.toArray()))).flat()).toEqual(Array(30).fill('news'));
  await Promise.all(chats.map((stream) => once(stream.end().resume(), 'end')));
});

test('a graceful shutdown finishes the queued calls', async () => {
  const { reaches } = startAgent(onePlace('30s'));
  const { place, release } = slowPlace();
  const { call, server } = await serve({ place });
  const calls = [call('place', 'a'), call('place', 'b')];
  await reaches({ queued: 1 });
  const stopped = promisify(server.tryShutdown).call(server);
  release();
  expect(await Promise.all(calls)).toEqual(['a', 'b']);
  await stopped;
});

test('any gRPC server gets gRPC refusals, and gRPC-Web gets HTTP ones', async () => {
  startAgent({ limits: [{ name: 'one', allow: '1/h' }] });
  const { get } = await connectTo(http2.createServer((_request, response) => response.end()));
  await get('/');
  expect((await get('/', { 'content-type': 'application/grpc+proto' })).headers['grpc-status']).toBe('8');
  expect((await get('/', { 'content-type': 'application/grpc-web+proto' })).status).toBe(429);
});

test.each(['before', 'after'])('a server fed by an injector is gated if the agent starts %s it', async (when) => {
  const begin = () => startAgent({ limits: [{ name: 'one', allow: '1/h' }] });
  if (when === 'before') begin();
  const server = new grpc.Server();
  server.addService(SERVICE, { place: echo });
  const injector = server.createConnectionInjector(grpc.ServerCredentials.createInsecure());
  if (when === 'after') begin();
  const front = net.createServer((socket) => injector.injectConnection(socket));
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const Client = grpc.makeGenericClientConstructor(SERVICE, 'Orders');
  const target = `127.0.0.1:${front.address().port}`;
  const client = new Client(target, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => {
    client.close();
    server.forceShutdown();
    front.close();
  });
  const place = promisify(client.place).bind(client);
  expect(await place('hi')).toBe('hi');
  await expect(place('hi')).rejects.toMatchObject({ code: status.RESOURCE_EXHAUSTED });
});
