// Pins each private part of Node and grpc-js on which the agent leans. No agent runs here.
import { EventEmitter, once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import grpc from '@grpc/grpc-js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { GrpcJsWatcher } from '../../src/attach/http2/grpc-js.ts';
import * as internals from '../../src/attach/node-internals.ts';
import { writeHeaders } from '../../src/attach/outgoing/http-head.ts';
import { peerAddress } from '../../src/base/peer.ts';
import { filesUnder, read } from '../support/files.ts';

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Writes `head`, and resolves with the client and the arguments of the server's `event`. */
async function arrive(head, event = 'request') {
  const server = http.createServer();
  const client = net.connect(await listen(server), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void client.destroy());
  client.write(`${head}\r\nhost: a\r\n\r\n`);
  const [request, response] = await once(server, event);
  return { server, client, request, response };
}

async function openStream(headers) {
  const server = http2.createServer();
  const session = http2.connect(`http://127.0.0.1:${await listen(server)}`).on('error', () => {});
  onTestFinished(() => session.destroy());
  const client = session.request(headers).on('error', () => {});
  const [[socket], [stream]] = await Promise.all([once(server, 'connection'), once(server, 'stream')]);
  return { socket, client, stream: stream.on('error', () => {}) };
}

test('each private name is used in one file', () => {
  const users = {};
  const servers = filesUnder('src').filter((path) => /^src\/(attach|base)\/(?!pools)/.test(path));
  for (const path of servers) {
    for (const [name] of read(path).matchAll(/(?<=[.']|\{ )_[a-z]\w+/g)) (users[name] ??= new Set()).add(path);
  }
  expect(Object.keys(users).sort()).toEqual([
    '_connections',
    '_consuming',
    '_events',
    '_expect_continue',
    '_handle',
    '_header',
    '_headerSent',
    '_peername',
    '_readableState',
    '_redirectable',
    '_runHandlerForCall',
    '_sent100',
    '_storeHeader',
  ]);
  expect(Object.entries(users).filter(([, paths]) => paths.size > 1)).toEqual([]);
});

test('emit finds its listeners in _events', () => {
  const heard = [];
  const emitter = new EventEmitter().on('a', () => heard.push('listener'));
  const restore = internals.divertListeners(emitter, 'a', () => heard.push('stand-in'));
  emitter.emit('a');
  restore();
  emitter.emit('a');
  expect(heard).toEqual(['stand-in', 'listener']);
});

test('a response says what it has sent, and builds its head in _storeHeader', async () => {
  const { response } = await arrive('POST / HTTP/1.1\r\nexpect: 100-continue', 'checkContinue');
  expect(internals.owesContinue(response)).toBe(true);
  response.writeContinue();
  const storeHeader = vi.spyOn(response, '_storeHeader');
  response.writeHead(200, ['a', 'b']);
  expect(storeHeader.mock.calls).toEqual([['HTTP/1.1 200 OK\r\n', ['a', 'b']]]);
  expect([internals.owesContinue(response), internals.hasSentHead(response)]).toEqual([false, false]);
  response.write('a');
  await sleep(0);
  expect(internals.hasSentHead(response)).toBe(true);
});

test('the rest of a body that was being read outlives its answer', async () => {
  const { client, request, response } = await arrive('POST / HTTP/1.1\r\ncontent-length: 2');
  client.write('ab');
  await vi.waitFor(() => expect(request.complete).toBe(true));
  internals.noticeReading(request);
  request.read(1);
  await once(response.end(), 'close');
  expect(String(request.read())).toBe('b');
});

test('closeIdleConnections spares a response that is not finished', async () => {
  const { server, request, response } = await arrive('GET / HTTP/1.1');
  await sleep(0);
  response.end().finished = false;
  server.closeIdleConnections();
  expect(request.socket.destroyed).toBe(false);
  response.finished = true;
  server.closeIdleConnections();
  expect(request.socket.destroyed).toBe(true);
});

test('a socket knows its server and its peer, and a server counts its sockets', async () => {
  const { server, request } = await arrive('GET / HTTP/1.1');
  const { socket } = request;
  expect([internals.serverOf(socket) === server, internals.connectionCount(server)]).toEqual([true, 1]);
  expect([peerAddress(socket), '_peername' in socket]).toEqual(['127.0.0.1', false]);
  expect([socket.remoteAddress, '_peername' in socket]).toEqual(['127.0.0.1', true]);
});

test("Node's handler of client errors answers and closes", async () => {
  const { client, request } = await arrive('GET / HTTP/1.1');
  internals.clientErrorHandler(request.socket).call(request.socket, new Error('bad'));
  expect(await text(client)).toMatch(/^HTTP\/1.1 400 /);
});

test.each([
  ['end', 'push', null],
  ['resetAndDestroy', 'destroy', expect.objectContaining({ syscall: 'read' })],
])("a client's %s reaches the socket by way of its %s", async (leave, method, argument) => {
  const { client, request } = await arrive('GET / HTTP/1.1');
  const spy = vi.spyOn(request.socket, method);
  client[leave]();
  await vi.waitFor(() => expect(spy).toHaveBeenCalledWith(argument));
});

test('a session gives its socket, and a stream says that its data has all come', async () => {
  const { socket, client, stream } = await openStream({ ':method': 'POST' });
  expect(internals.socketOf(stream.session) === socket).toBe(true);
  expect([stream.constructor.name, internals.hasAllArrived(stream)]).toEqual(['ServerHttp2Stream', false]);
  client.end('unread');
  await vi.waitFor(() => expect(internals.hasAllArrived(stream)).toBe(true));
});

test("a reset is carried out through the stream's own methods", async () => {
  const { client, stream } = await openStream({ ':method': 'GET' });
  const calls = [];
  const names = ['setTimeout', 'emit', 'end', 'destroy'];
  for (const name of names) stream[name] = (first) => calls.push([name, first, stream.closed]);
  client.close(http2.constants.NGHTTP2_CANCEL);
  await vi.waitFor(() =>
    expect(calls.map(String)).toEqual(['setTimeout,0,true', 'emit,aborted,true', 'end,,true', 'destroy,,true']),
  );
  for (const name of names) delete stream[name];
  stream.destroy();
});

test('a request whose head is built but not sent can be given more headers', async () => {
  const server = http.createServer((request, response) => response.end(request.headers.late));
  const request = http.request({ port: await listen(server), host: '127.0.0.1', agent: false }).end();
  writeHeaders(request, { late: 'yes' });
  expect(await text((await once(request, 'response'))[0])).toBe('yes');
});

test('grpc-js picks the handler, which has a type, before its stream listeners return', async () => {
  const watcher = new GrpcJsWatcher();
  watcher.watchLoadedCopies();
  const codec = { requestSerialize: Buffer.from, responseSerialize: Buffer.from, requestDeserialize: String };
  const service = { a: { path: '/s/A', ...codec, responseDeserialize: String } };
  const server = new grpc.Server();
  server.addService(service, { a: (call, respond) => respond(null, 'done') });
  const exchange = { end: vi.fn() };
  const { emit } = net.Server.prototype;
  const spy = vi.spyOn(net.Server.prototype, 'emit').mockImplementation(function (event, ...args) {
    watcher.starting = event === 'stream' ? exchange : undefined;
    const result = emit.call(this, event, ...args);
    watcher.starting = undefined;
    return result;
  });
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', grpc.ServerCredentials.createInsecure());
  const Client = grpc.makeGenericClientConstructor(service, 's');
  const client = new Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => [spy.mockRestore(), client.close(), server.forceShutdown()]);
  expect(await promisify(client.a).call(client, 'hi')).toBe('done');
  expect([exchange.handler, exchange.end.mock.calls]).toEqual(['called', [['success']]]);
});
