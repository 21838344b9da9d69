import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import WebSocket from 'ws';
import { HOSTS, startHost } from './hosts.mjs';
import { requireInstalled } from './support.ts';

const POLICY = {
  routes: [{ match: '/work/critical', priority: 'critical' }],
  limits: [{ name: 'proof', match: '/limited', allow: '1/h' }],
};
const UPLOAD = Buffer.alloc(3_000_000, 'spillway');
const UPLOAD_DIGEST = createHash('sha256').update(UPLOAD).digest('hex');
const BINARY = { 'content-type': 'application/octet-stream' };
const JSON_TYPE = { 'content-type': 'application/json' };

function open(url, method, headers) {
  const outgoing = request(url, { method, headers: { host: 'example.test', ...headers }, agent: false });
  return { outgoing, answered: once(outgoing, 'response').then(([response]) => response) };
}

/** Headers in their order and spelling. Only the date may differ between two runs. */
function describeResponse(response, body) {
  const headers = response.rawHeaders.map((part, at, all) => (/^date$/i.test(all[at - 1]) ? 'a date' : part));
  return { status: response.statusCode, headers, body };
}

async function exchange(url, method = 'GET', headers = {}, body = undefined) {
  const { outgoing, answered } = open(url, method, headers);
  if (headers.expect) await once(outgoing, 'continue');
  outgoing.end(body);
  const response = await answered;
  return describeResponse(response, await text(response));
}

/** The second half is sent only once the first has come back, so any buffering would hang it. */
async function echoInHalves(url, between = async () => {}) {
  const { outgoing, answered } = open(`${url}/echo`, 'POST', BINARY);
  outgoing.write('first ');
  const response = await answered;
  await once(response, 'readable');
  await between();
  outgoing.end('second');
  return describeResponse(response, await text(response));
}

function malformed(port) {
  const socket = connect(port, '127.0.0.1');
  socket.write('GET /json HTTP/1.1\r\nno colon\r\n\r\n');
  return text(socket);
}

async function expectClosedPort(port) {
  const socket = connect(port, '127.0.0.1');
  try {
    await expect(once(socket, 'connect')).rejects.toThrow();
  } finally {
    socket.destroy();
  }
}

async function talkOverWebSocket(url) {
  const [forbidden] = await once(new WebSocket(`${url}/forbidden`), 'error');
  const socket = new WebSocket(url, ['chat']);
  await once(socket, 'open');
  const echoes = [];
  for (const message of ['héllo', UPLOAD]) {
    socket.send(message);
    const [data, binary] = await once(socket, 'message');
    echoes.push({ binary, intact: data.equals(Buffer.from(message)) });
  }
  const closed = once(socket, 'close').then(([code]) => code);
  return { seen: { forbidden: forbidden.message, protocol: socket.protocol, echoes }, closed };
}

/** Begins with long polls, and ends on a WebSocket. */
async function talkOverSocketIo(url) {
  const { io } = await import('./heavy/socket-io-client.mjs');
  const socket = io(url, { forceNew: true, reconnection: false });
  const echoes = [await socket.emitWithAck('echo', 'héllo')];
  await vi.waitFor(() => expect(socket.io.engine.transport.name).toBe('websocket'), { timeout: 20_000 });
  echoes.push(await socket.emitWithAck('echo', 'again'));
  socket.close();
  return echoes;
}

async function observe(host, policy) {
  const { url, port, child, stop } = await startHost(host, policy);
  onTestFinished(stop);
  const parse = (body) => exchange(`${url}/parse`, 'POST', JSON_TYPE, body);
  const seen = {
    json: await exchange(`${url}/json?q=caf%C3%A9`),
    head: await exchange(`${url}/json`, 'HEAD'),
    redirect: await exchange(`${url}/redirect`),
    missing: await exchange(`${url}/missing`),
    badPath: await exchange(`${url}/work/%zz`),
    thrown: await exchange(`${url}/throw`),
    badJson: await parse('{'),
    malformed: await malformed(port),
    upload: await exchange(`${url}/upload`, 'POST', BINARY, UPLOAD),
    invitedUpload: await exchange(`${url}/upload`, 'POST', { ...BINARY, expect: '100-continue' }, UPLOAD),
    stream: await echoInHalves(url),
    work: await exchange(`${url}/work/critical`),
    socketIo: host.name === 'Socket.IO' ? await talkOverSocketIo(url) : undefined,
    // Slow handlers make the requests with bodies wait in the agent's queue.
    burst: await Promise.all(
      Array.from({ length: 16 }, (_, at) => (at % 2 ? parse(`{"at":${at}}`) : exchange(`${url}/work/normal`))),
    ),
  };
  await exchange(`${url}/limited`);
  const pastLimit = (await exchange(`${url}/limited`)).status;

  const webSocket = host.webSockets ? await talkOverWebSocket(url) : undefined;
  const exited = once(child, 'exit');
  seen.duringShutdown = await echoInHalves(url, async () => {
    child.kill('SIGTERM');
    await vi.waitFor(() => expectClosedPort(port), { timeout: 20_000, interval: 20 });
  });
  seen.webSocket = webSocket && { ...webSocket.seen, closeCode: await webSocket.closed };
  seen.exit = await exited;
  return { seen, pastLimit };
}

test.for(HOSTS)('$name behaves the same with and without the preload', async (host, { skip }) => {
  requireInstalled(host, skip);
  const [bare, guarded] = await Promise.all([observe(host), observe(host, POLICY)]);

  // The agent really stood in front of one of them, and the service really works.
  expect([bare.pastLimit, guarded.pastLimit]).toEqual([404, 429]);
  expect(bare.seen).toMatchObject({
    json: { status: 200, body: '{"query":"café"}' },
    head: { status: 200, body: '' },
    redirect: { status: 302 },
    missing: { status: 404 },
    thrown: { status: 500 },
    badJson: { status: 400 },
    malformed: expect.stringMatching(/^HTTP\/1.1 400/),
    upload: { body: UPLOAD_DIGEST },
    invitedUpload: { body: UPLOAD_DIGEST },
    stream: { body: 'first second' },
    work: { status: 200, body: expect.stringContaining('done') },
    duringShutdown: { body: 'first second' },
  });
  if (host.webSockets) {
    expect(bare.seen.webSocket).toMatchObject({ echoes: [{ intact: true }, { intact: true }], closeCode: 1001 });
  }
  expect(guarded.seen).toEqual(bare.seen);
});

test.for(HOSTS.filter(({ name }) => name.startsWith('zone.js')))(
  '$name does so in shadow mode',
  async (host, { skip }) => {
    requireInstalled(host, skip);
    const [bare, shadowed] = await Promise.all([observe(host), observe(host, { ...POLICY, mode: 'shadow' })]);
    expect(bare.seen.json.headers.join()).toContain('x-zone,app');
    expect(shadowed).toEqual(bare);
  },
);
