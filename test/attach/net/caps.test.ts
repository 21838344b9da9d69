import { fork } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import tls from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { certificate } from '../../support/certificate.ts';
import { scratch } from '../../support/process.ts';
import { dial, greeter, setUp, STALLED, until } from './support.ts';

/** Resolves with the client once it has been greeted or closed. */
async function tried(port, options) {
  const client = dial(port, options);
  await until(() => expect(client.destroyed || client.received() !== '').toBe(true));
  return client;
}
const greeting = async (port, options) => (await tried(port, options)).received();

describe('max', () => {
  test('bounds the connections of all servers, and frees a place when one closes', async () => {
    const { listen, reaches, logs } = setUp({ connections: { max: 2 } });
    const ports = [await listen(greeter()), await listen(greeter())];
    const first = await tried(ports[0]);
    expect([await greeting(ports[1]), await greeting(ports[0]), await greeting(ports[1])]).toEqual(['hello', '', '']);
    first.destroy();
    await reaches({ open: 1, refused: { 'max-connections': 2 } });
    expect(await greeting(ports[1])).toBe('hello');
    expect(logs[0]).toContain('open connections');
  });

  test('answers HTTP clients with a 503, even during an upload, and lets probes by', async () => {
    const { listen, reaches } = setUp({ connections: { max: 1 } });
    const port = await listen(http.createServer((_request, response) => response.end('served')));
    dial(port);
    await reaches({ open: 1 });
    for (const init of [{}, { method: 'POST', body: Buffer.alloc(300_000) }]) {
      const response = await fetch(`http://127.0.0.1:${port}`, init);
      expect(response.status).toBe(503);
      expect(Number(response.headers.get('retry-after'))).toBeGreaterThanOrEqual(1);
      expect(await response.json()).toMatchObject({ reason: 'max-connections' });
    }
    expect(await (await fetch(`http://127.0.0.1:${port}/healthz`)).text()).toBe('served');
    expect(await dial(port).result).toBe('');
    await reaches({ open: 1, refused: { 'max-connections': 3 } });
  });

  test('refuses TLS clients without a handshake', async () => {
    const { listen, reaches } = setUp({ connections: { max: 1 } });
    const port = await listen(tls.createServer(certificate()));
    dial(port);
    await reaches({ open: 1 });
    const client = tls.connect({ port, host: '127.0.0.1', ca: certificate().cert });
    await expect(once(client, 'secureConnect')).rejects.toMatchObject({
      code: expect.stringMatching(/ECONNRESET|EPIPE/),
    });
  });

  test('works on a Unix socket, where no address is capped', async () => {
    const { listen } = setUp({ connections: { max: 2, maxPerAddress: 1 } });
    const path = await listen(greeter(), join(scratch(), 'app.sock'));
    expect([await greeting(path), await greeting(path), await greeting(path)]).toEqual(['hello', 'hello', '']);
  });
});

describe('maxPerAddress', () => {
  // Only Linux gives loopback more than one address.
  test.runIf(process.platform === 'linux')('caps each address by itself, but not a trusted proxy', async () => {
    const { listen, reaches } = setUp({ trustedProxies: ['127.0.0.3'], connections: { maxPerAddress: 2 } });
    const port = await listen(greeter());
    const from = async (localAddress) => (await greeting(port, { localAddress })) === 'hello';
    const first = await tried(port, { localAddress: '127.0.0.1' });
    expect([await from('127.0.0.1'), await from('127.0.0.1'), await from('127.0.0.2')]).toEqual([true, false, true]);
    for (let count = 0; count < 4; count++) expect(await from('127.0.0.3')).toBe(true);
    first.destroy();
    await reaches({ open: 6, refused: { 'max-connections-per-address': 1 } });
    expect(await from('127.0.0.1')).toBe(true);
  });

  test('forgets a socket that was sent to a child process', async () => {
    const { listen } = setUp({ connections: { maxPerAddress: 1 } });
    const folder = scratch({ 'child.cjs': `process.on('message', (_, socket) => socket.end('hello'))` });
    const child = fork(join(folder, 'child.cjs'), { execArgv: [] });
    onTestFinished(() => void child.kill());
    const port = await listen(net.createServer({ pauseOnConnect: true }, (socket) => child.send('take', socket)));
    for (let count = 0; count < 3; count++) expect(await dial(port).result).toBe('hello');
  });
});

describe('modes and reloads', () => {
  test('connections are left alone without the section; a reload turns it on, counting those already open', async () => {
    const { listen, reload, connections } = setUp({});
    const server = greeter();
    const port = await listen(server);
    await tried(port);
    const { emit } = server;
    expect(connections.snapshot()).toBeUndefined();
    reload({ connections: { max: 1 } });
    expect(await greeting(port)).toBe('');
    reload({});
    expect([await greeting(port), server.emit]).toEqual(['hello', emit]);
  });

  test('shadow mode counts, and neither delays nor refuses', async () => {
    const { listen, reaches } = setUp({ mode: 'shadow', connections: { pace: '1/min', maxWait: '90s', max: 3 } });
    const port = await listen(greeter());
    for (let count = 0; count < 4; count++) expect(await greeting(port)).toBe('hello');
    const shadowRefused = { deadline: 1, 'max-connections': 1 };
    await reaches({ accepted: 4, delayed: 0, refused: {}, shadowDelayed: 1, shadowRefused });
  });

  test.each([
    ['mode: off', ({ reload }) => reload({ mode: 'off', connections: STALLED })],
    ['mode: shadow', ({ reload }) => reload({ mode: 'shadow', connections: STALLED })],
    ['dropping the pace', ({ reload }) => reload({ connections: { max: 100, maxWait: '1ms' } })],
    ['stop()', ({ connections }) => connections.stop()],
  ])('%s lets the waiting connections in', async (_name, change) => {
    const world = setUp({ connections: STALLED });
    const port = await world.listen(greeter());
    const clients = [dial(port), dial(port), dial(port)];
    await world.reaches({ waiting: 2 });
    change(world);
    await until(() => expect(clients.map((client) => client.received())).toEqual(['hello', 'hello', 'hello']));
    expect(await greeting(port)).toBe('hello');
  });

  test("another tool's wrapper on the server survives, and a server that listens again is covered again", async () => {
    const { listen, reload, reaches } = setUp({ connections: { max: 1 } });
    const server = greeter();
    await listen(server);
    const { emit } = server;
    const wrapper = (server.emit = (...args) => emit.apply(server, args));
    reload({});
    reload({ connections: { max: 1 } });
    await once(server.close(), 'close');
    expect(server.emit).toBe(wrapper);
    const port = await listen(server);
    expect([await greeting(port), await greeting(port)]).toEqual(['hello', '']);
    await reaches({ accepted: 1 });
  });
});
