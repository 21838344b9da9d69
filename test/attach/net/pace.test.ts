import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import tls from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { certificate } from '../../support/certificate.ts';
import { dial, greeter, setUp, STALLED, until } from './support.ts';

const digest = (bytes) => createHash('sha1').update(bytes).digest('hex');
const credentials = certificate();
const trust = { host: '127.0.0.1', ca: credentials.cert };
const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';

const answer = async (request, response) => response.end(digest(await buffer(request)));
function answerSocket(socket) {
  const parts = [];
  socket.on('data', (part) => parts.push(part)).on('end', () => socket.end(digest(Buffer.concat(parts))));
}
const send = (module) => (port, body) => text(module.connect({ port, ...trust }).end(body));
const post = (module) => async (port, body) =>
  text((await once(module.request({ port, method: 'POST', agent: false, ...trust }).end(body), 'response'))[0]);
const postHttp2 = (scheme) => (port, body) => {
  const session = http2.connect(`${scheme}://127.0.0.1:${port}`, trust);
  return text(session.request({ ':method': 'POST' }).end(body)).finally(() => session.close());
};

describe('what a client sends while it waits reaches the app intact', () => {
  test.each([
    ['net', () => net.createServer({ allowHalfOpen: true }, answerSocket), send(net)],
    [
      'net with pauseOnConnect',
      () => net.createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) => answerSocket(socket.resume())),
      send(net),
    ],
    ['tls', () => tls.createServer({ ...credentials, allowHalfOpen: true }, answerSocket), send(tls)],
    ['http', () => http.createServer(answer), post(http)],
    ['https', () => https.createServer(credentials, answer), post(https)],
    ['http2', () => http2.createServer(answer), postHttp2('http')],
    ['secure http2', () => http2.createSecureServer(credentials, answer), postHttp2('https')],
    ['allowHTTP1', () => http2.createSecureServer({ ...credentials, allowHTTP1: true }, answer), post(https)],
  ])('%s', async (_name, createServer, call) => {
    const { listen, reaches, reload, stall } = setUp({ connections: STALLED });
    await stall();
    const port = await listen(createServer());
    const bodies = [0, 1, 3000, 5000, 70_000, 1_500_000].map((size) => randomBytes(size));
    const answers = Promise.all(bodies.map((body) => call(port, body)));
    await reaches({ waiting: bodies.length, accepted: 1 });
    await new Promise((resolve) => setTimeout(resolve, 30));
    reload({ connections: { pace: '500/s' } });
    expect(await answers).toEqual(bodies.map(digest));
    await reaches({ waiting: 0, delayed: bodies.length, abandoned: 0 });
  });
});

test('connections reach the app no faster than the pace, over all its servers', async () => {
  const { listen } = setUp({ connections: { pace: '200/s' } });
  const times = [];
  const note = () => times.push(performance.now());
  const ports = [await listen(greeter().on('connection', note)), await listen(greeter().on('connection', note))];
  const startedAt = performance.now();
  for (let count = 0; count < 60; count++) dial(ports[count % 2]);
  await until(() => expect(times.length).toBe(60));
  times.forEach((at, index) => expect(at - startedAt).toBeGreaterThanOrEqual((index - 3) * 5));
});

test('a TLS handshake does not begin until its turn, and never for a client that left', async () => {
  const { listen, reaches, reload, stall } = setUp({ connections: STALLED });
  await stall();
  let handshakes = 0;
  const SNICallback = (_name, done) => {
    handshakes++;
    done(null);
  };
  const port = await listen(tls.createServer({ ...credentials, SNICallback }, (socket) => socket.end('hello')));
  const clients = [1, 2, 3].map(() => tls.connect({ port, servername: 'localhost', ...trust }));
  await reaches({ waiting: 3 });
  clients[0].destroy();
  await reaches({ waiting: 2, abandoned: 1 });
  expect(handshakes).toBe(0);
  reload({});
  expect(await Promise.all(clients.slice(1).map((client) => text(client)))).toEqual(['hello', 'hello']);
  expect(handshakes).toBe(2);
});

test('clients that gave up take no turn, and a message sent before hanging up is still delivered', async () => {
  const { listen, reaches, reload, stall } = setUp({ connections: STALLED });
  await stall();
  const messages = [];
  const port = await listen(net.createServer((socket) => socket.on('data', (part) => messages.push(String(part)))));
  const [sender, quitter, crasher, patient] = [dial(port).end('last words'), dial(port), dial(port), dial(port)];
  patient.write('still here');
  await reaches({ waiting: 4 });
  quitter.end();
  crasher.resetAndDestroy();
  await reaches({ waiting: 2, abandoned: 2 });
  reload({ connections: { pace: '20/s' } });
  await sender.result;
  expect(messages).toEqual(['still here', 'last words']);
});

test('a socket that the app passes on to another server is paced once', async () => {
  const { listen, reaches } = setUp({ connections: STALLED });
  const inner = http.createServer((_request, response) => response.end('inner'));
  await listen(inner);
  const client = dial(await listen(net.createServer((socket) => inner.emit('connection', socket))));
  client.write(GET);
  await until(() => expect(client.received()).toContain('inner'));
  await reaches({ accepted: 1, open: 1 });
});

describe.each([
  ['ws', http, {}],
  ['wss', https, credentials],
])('WebSockets over %s', (scheme, module, options) => {
  async function echoServer(listen) {
    const server = module.createServer(options, (_request, response) => response.end());
    new WebSocketServer({ server }).on('connection', (socket) => socket.on('message', (data) => socket.send(data)));
    return listen(server);
  }
  async function echo(port, agent) {
    const socket = new WebSocket(`${scheme}://127.0.0.1:${port}`, { agent, ...trust });
    await once(socket, 'open');
    socket.send('ping');
    return String((await once(socket, 'message').finally(() => socket.close()))[0]);
  }
  /** As a proxy holds: a connection that has already carried a request. */
  async function usedAgent(port) {
    const agent = new module.Agent({ keepAlive: true, maxSockets: 1 });
    agent.getName = () => 'one pool';
    onTestFinished(() => agent.destroy());
    await text((await once(module.get({ port, agent, ...trust }), 'response'))[0]);
    return agent;
  }

  test('take one turn on a new connection', async () => {
    const { listen, reaches } = setUp({ connections: STALLED });
    expect(await echo(await echoServer(listen))).toBe('ping');
    await reaches({ accepted: 1 });
  });

  test('wait for a turn on a reused connection', async () => {
    const { listen, reaches, reload } = setUp({ connections: STALLED });
    const port = await echoServer(listen);
    const echoed = echo(port, await usedAgent(port));
    await reaches({ waiting: 1, open: 1 });
    reload({ connections: { pace: '100/s' } });
    expect(await echoed).toBe('ping');
  });

  test('get a 503 on a reused connection when the line is full', async () => {
    const { listen } = setUp({ connections: { ...STALLED, maxWaiting: 0 } });
    const port = await echoServer(listen);
    await expect(echo(port, await usedAgent(port))).rejects.toThrow('503');
  });
});

test('a health probe does not wait, but an upgrade on its path does', async () => {
  const routes = [{ match: 'GET /status', priority: 'exempt' }];
  const { listen, reaches, stall } = setUp({ routes, connections: STALLED });
  await stall();
  const port = await listen(http.createServer((request, response) => response.end(request.url)));
  dial(port).write('GET /healthz HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  dial(port).write(GET);
  for (const path of ['/healthz', '/status']) {
    expect(await text((await once(http.get(`http://127.0.0.1:${port}${path}`, { agent: false }), 'response'))[0])).toBe(
      path,
    );
  }
  await reaches({ waiting: 2 });
});

test('a connection does not inherit the async context of whoever changed the policy', async () => {
  const { listen, reaches, reload, stall } = setUp({ connections: STALLED });
  await stall();
  const storage = new AsyncLocalStorage();
  const client = dial(await listen(net.createServer((socket) => socket.end(String(storage.getStore())))));
  await reaches({ waiting: 1 });
  storage.run('a request', reload, {});
  expect(await client.result).toBe('undefined');
});

test('the share of a cluster worker follows the number of workers', async () => {
  let workers = 2;
  const { listen, reaches } = setUp({ connections: { pace: '100/s' } }, { workerCount: () => workers });
  await reaches({ pacePerSecond: 50 });
  workers = 4;
  dial(await listen(greeter()));
  await reaches({ pacePerSecond: 25 });
});

test('a wait has an end', async () => {
  const { listen, reaches, stall } = setUp({ connections: { ...STALLED, maxWait: '50ms' } });
  await stall();
  const response = await fetch(`http://127.0.0.1:${await listen(http.createServer())}`);
  expect([response.status, (await response.json()).reason]).toEqual([503, 'deadline']);
  await reaches({ waiting: 0, refused: { deadline: 1 } });
});

test('closing a server turns away its waiting connections, and leaves those of others', async () => {
  const { listen, reaches, stall } = setUp({ connections: STALLED });
  await stall();
  const [web, raw] = [http.createServer(), greeter()];
  const clients = [dial(await listen(web)), dial(await listen(raw))];
  dial(await listen(greeter()));
  clients[0].write(GET);
  await reaches({ waiting: 3 });
  await Promise.all([once(web.close(), 'close'), once(raw.close(), 'close')]);
  expect(await clients[0].result).toMatch(/^HTTP\/1.1 503 [^]*"closing"/);
  expect(await clients[1].result).toBe('');
  await reaches({ waiting: 1, refused: { closing: 2 } });
});

test('pace: auto holds connections back only under pressure', async () => {
  let pressure = 0.5;
  const { listen, reaches, connections } = setUp({ connections: { pace: 'auto' } }, { pressure: () => pressure });
  const port = await listen(greeter());
  for (let count = 0; count < 50; count++) dial(port);
  await reaches({ accepted: 50, delayed: 0 });
  pressure = 3;
  await until(() => expect(connections.snapshot().pacePerSecond).toBe(20));
  for (let count = 0; count < 100; count++) dial(port);
  await until(() => expect(connections.snapshot().waiting).toBeGreaterThan(20));
  pressure = 0.1;
  await reaches({ accepted: 150 });
  await until(() => expect(connections.snapshot().pacePerSecond).toBeUndefined());
});

test('a fault inside the agent lets the connection in', async () => {
  let broken = false;
  const workerCount = () => (broken ? undefined.count : 1);
  const { listen, faults } = setUp({ connections: { max: 1 } }, { workerCount });
  const port = await listen(greeter());
  broken = true;
  const clients = [dial(port), dial(port)];
  await until(() => expect(clients.map((client) => client.received())).toEqual(['hello', 'hello']));
  broken = false;
  expect(faults.splice(0)).toEqual(['connection', 'connection']);
});
