// What the differential tests cannot generate: limits, overload, and what the app itself does to its server.
import { errorMonitor, once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { duplexPair } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { start } from '../../src/index.ts';
import { WaitQueue } from '../../src/queue/wait-queue.ts';
import { clientOf, eventually, ONE, PATIENT, times } from '../e2e/support.ts';
import { certificate } from '../support/certificate.ts';
import { latch, startAgent } from './http2/support.ts';

const get = (path, more = '') => `GET ${path} HTTP/1.1\r\nhost: a\r\n${more}\r\n`;
const post = (path, body = 'hi', length = body.length) =>
  `POST ${path} HTTP/1.1\r\nhost: a\r\ncontent-length: ${length}\r\n\r\n${body}`;
const UPGRADE = 'connection: upgrade\r\nupgrade: chat\r\n';
const statusesIn = ({ received }) => [...received.matchAll(/HTTP\/1.1 (\d+)/g)].map((match) => Number(match[1]));
const answered = (connection, statuses) => eventually(() => expect(statusesIn(connection)).toEqual(statuses));

async function listen(server, ca?) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return clientOf(server.address().port, ca);
}

/** Whatever comes under /one waits until `release()`. */
async function occupied(handle = (_, response) => response.end(), { policy, keys } = {}) {
  const world = startAgent({ routes: [ONE], queue: PATIENT, ...policy });
  const { open: release, opened } = latch();
  const started = [];
  const server = (keys ? https.createServer(keys) : http.createServer()).on('request', (request, response) => {
    if (request.url === '/one/held') return void opened.then(() => response.end());
    started.push(request.url);
    handle(request, response);
  });
  const client = await listen(server, keys?.cert);
  void client.send('/one/held');
  await world.reaches({ inFlight: 1 });
  return { ...world, ...client, server, started, release };
}

describe('a limit holds on', () => {
  const ANSWER = 'HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n';
  test.each([
    ['checkContinue', get('/', 'expect: 100-continue\r\n')],
    ['checkExpectation', get('/', 'expect: wonders\r\n')],
    ['upgrade', get('/', UPGRADE)],
    ['connect', 'CONNECT a:1 HTTP/1.1\r\nhost: a:1\r\n\r\n'],
  ])('%s, once, though the app passes the request on later', async (event, text) => {
    const { total } = startAgent({ limits: [{ allow: '2/h' }] });
    const isRaw = event === 'upgrade' || event === 'connect';
    const next = isRaw ? event : 'request';
    const inner = http.createServer().on(next, (_, output) => output.end(isRaw ? ANSWER : ''));
    await listen(inner);
    const { raw } = await listen(
      http.createServer().on(event, (...args) => setImmediate(() => inner.emit(next, ...args))),
    );
    for (const status of [200, 200, 429]) await answered(raw(text), [status]);
    expect(total('offered')).toBe(3);
  });

  test('a server whose own emit delivers later, once that has shown', async () => {
    startAgent({ limits: [{ allow: '1/h' }] });
    class Deferring extends http.Server {
      emit(event, ...args) {
        return event === 'request'
          ? Boolean(setImmediate(() => super.emit(event, ...args)))
          : super.emit(event, ...args);
      }
    }
    const { send } = await listen(new Deferring((_, response) => response.end()));
    await send('/');
    expect([(await send('/')).status, (await send('/')).status]).toEqual([200, 429]);
  });
});

describe('a request whose client has left', () => {
  const readBody = (bodies) => (request) => {
    let body = '';
    request.on('data', (part) => (body += part)).on('end', () => bodies.push(body));
  };

  test('is run whole in its turn, over TLS too, and never past a cap', async () => {
    const [bodies, keys] = [[], certificate()];
    const { server, reaches, release, started } = await occupied(readBody(bodies), { keys });
    const socket = tls.connect({ port: server.address().port, host: '127.0.0.1', ca: keys.cert });
    socket.end(post('/one/a'), () => socket.destroy());
    await reaches({ queued: 1 });
    await sleep(20);
    expect(started).toEqual([]);
    release();
    await eventually(() => expect(bodies).toEqual(['hi']));
  });

  test('is run on a stream that is no socket', async () => {
    const bodies = [];
    const { server, reaches, release } = await occupied(readBody(bodies));
    const [client, connection] = duplexPair();
    server.emit('connection', connection);
    client.write(post('/one/a'));
    await reaches({ queued: 1 });
    client.end().resume();
    await sleep(5);
    release();
    await eventually(() => expect(bodies).toEqual(['hi']));
  });

  test('is refused under overload if the client gave up, and run if it never meant to wait', async () => {
    const { raw, reaches, release, started, agent } = await occupied();
    const quitter = raw(post('/one/gave-up'));
    await reaches({ queued: 1 });
    await sleep(60);
    quitter.socket.end();
    const sender = raw('');
    await once(sender.socket, 'connect');
    // A stall of this machine must not come between the request and its end.
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
    sender.socket.end(post('/one/sent'));
    await reaches({ queued: 2 });
    await sleep(20);
    clock.mockRestore();

    const spies = [
      vi.spyOn(WaitQueue.prototype, 'overloaded', 'get').mockReturnValue(true),
      vi.spyOn(WaitQueue.prototype, 'overdue').mockReturnValue(undefined),
    ];
    onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
    release();
    await Promise.all([answered(quitter, [503]), answered(sender, [200])]);
    expect(started).toEqual(['/one/sent']);
    expect(agent.snapshot().traffic.map(({ refused }) => refused)).toContainEqual({ 'client-left': 1 });
  });

  test('is answered before the garbage that follows it', async () => {
    const { raw, reaches, release } = await occupied();
    const connection = raw(`${get('/one/a')}\0\0\0\r\n\r\n`);
    await reaches({ queued: 1 });
    release();
    await answered(connection, [200, 400]);
  });
});

test('a request that the app makes up, with no real socket, waits and runs', async () => {
  const { server, reaches, release, started } = await occupied();
  const facts = { httpVersionMajor: 1, method: 'GET', url: '/one/made-up', complete: true };
  const request = Object.assign(new http.IncomingMessage({}), facts);
  server.emit('request', request, new http.ServerResponse(request));
  await reaches({ queued: 1 });
  release();
  await eventually(() => expect(started).toEqual(['/one/made-up']));
});

describe('pipelined requests', () => {
  test('start in their order, whatever their classes, and a refusal keeps its place', async () => {
    const policy = {
      routes: [ONE, { match: '/urgent', priority: 'critical' }],
      limits: [{ match: '/b', allow: '1/h' }],
    };
    const { raw, reaches, release, started } = await occupied(undefined, { policy });
    const connection = raw(['/one/a', '/b', '/b', '/urgent', '/healthz'].map((path) => get(path)).join(''));
    await reaches({ queued: 1 });
    expect(started).toEqual([]);
    release();
    await answered(connection, [200, 200, 429, 200, 200]);
    expect(started).toEqual(['/one/a', '/b', '/urgent', '/healthz']);
  });

  test('are not read without end behind one that waits', async () => {
    const { raw, reaches, release, server } = await occupied();
    const [text, count] = [get('/b', `padding: ${'x'.repeat(8000)}\r\n`), 1500];
    const accepted = once(server, 'connection');
    const connection = raw(get('/one/a') + text.repeat(count));
    const [socket] = await accepted;
    await reaches({ queued: 1 });
    await eventually(() => expect(socket.isPaused()).toBe(true));
    await sleep(50);
    expect(socket.bytesRead).toBeLessThan((text.length * count) / 2);
    release();
    await answered(
      connection,
      times(count + 1, () => 200),
    );
  });

  test('share one maxWait', async () => {
    const { raw } = await occupied(undefined, { policy: { queue: { maxWait: '1s' } } });
    // One after the other, these waits would outlast the test.
    await answered(
      raw(get('/one/a').repeat(100)),
      times(100, () => 503),
    );
  });

  test('all start though an earlier handler destroys their connection', async () => {
    const { raw, reaches, release, started } = await occupied(({ socket }) => socket.destroy());
    const { socket } = raw(get('/one/a') + get('/b') + get('/c'));
    await reaches({ queued: 1 });
    release();
    await once(socket, 'close');
    expect(started).toEqual(['/one/a', '/b', '/c']);
  });
});

describe('closing', () => {
  test.each([
    ['closeAllConnections', (server) => server.closeAllConnections()],
    ['a destroy after an end', (_, socket) => socket.end().destroy()],
  ])('%s does not wait for the queue', async (_, close) => {
    const { raw, reaches, server, started } = await occupied();
    const accepted = once(server, 'connection');
    raw(get('/one/a'));
    await reaches({ queued: 1 });
    const [socket] = await accepted;
    close(server, socket);
    expect(socket.destroyed).toBe(true);
    await reaches({ queued: 0 });
    expect(started).toEqual([]);
  });

  test('a handler that waited and closes its server keeps its connection, as one that did not wait does', async () => {
    let destroyed;
    const { send, reaches, release, server } = await occupied(({ socket }, response) => {
      response.end();
      server.close();
      destroyed = socket.destroyed;
    });
    const answer = send('/one/a');
    await reaches({ queued: 1 });
    release();
    expect([(await answer).status, destroyed]).toEqual([200, false]);
  });
});

describe("the app's listeners", () => {
  test('are all that a server has', async () => {
    const listenersOf = (server) => server.eventNames().map((name) => [name, server.rawListeners(name)]);
    const server = http.createServer(() => {}).on(errorMonitor, () => {});
    const before = listenersOf(server);
    startAgent({ connections: { max: 10 } });
    await listen(server);
    expect(listenersOf(server)).toEqual(before);
    expect(Object.keys(server)).not.toContain('emit');
  });

  test('wait too if they are for one request, and their rejections are captured', async () => {
    const { captureRejections } = http.Server;
    http.Server.captureRejections = true;
    const { server, send, reaches, release } = await occupied(() => {}).finally(() => {
      http.Server.captureRejections = captureRejections;
    });
    server.once('request', () => Promise.reject(new Error('failed')));
    const answer = send('/one/a');
    await reaches({ queued: 1 });
    release();
    expect((await answer).status).toBe(500);
  });
});

test('a refusal that fails halfway closes the connection, and the handler is not run', async () => {
  const agent = start({ policy: { limits: [{ allow: '1/h' }], log: { level: 'silent' } } });
  onTestFinished(agent.stop);
  const handle = vi.fn((_, response) => response.end());
  const { send } = await listen(http.createServer(handle));
  await send('/');
  vi.spyOn(http.ServerResponse.prototype, 'end').mockImplementationOnce(() => expect.unreachable());
  onTestFinished(() => void vi.restoreAllMocks());
  expect((await send('/')).status).toBe(0);
  await sleep(5);
  expect([handle.mock.calls.length, agent.snapshot().faults]).toEqual([1, { refusal: 1 }]);
});
