import { once } from 'node:events';
import net from 'node:net';
import { expect, onTestFinished, vi } from 'vitest';
import { createConnections } from '../../../src/attach/net/connections.ts';
import { loadPolicy } from '../../../src/config/load.ts';

export const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });
/** A pace under which the first connection passes, and the others wait until the test reloads. */
export const STALLED = { pace: '1/h', maxWait: '1h' };

/** The `connections` part by itself, with servers and clients that last until the test ends. */
export function setUp(policy, dependencies = {}) {
  const faults = [];
  const logs = [];
  const reporter = { log: (_level, _event, line) => logs.push(line), fault: (stage) => faults.push(stage) };
  const connections = createConnections({ reporter, pressure: () => 0, ...dependencies });
  const reload = (next) => connections.update(loadPolicy(next).policy);
  reload(policy);
  onTestFinished(() => {
    connections.stop();
    expect(faults).toEqual([]);
  });

  async function listen(server, path) {
    connections.adopt(server);
    await once(path ? server.listen(path) : server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close(() => {}));
    return path ?? server.address().port;
  }
  const reaches = (counts) => until(() => expect(connections.snapshot()).toMatchObject(counts));

  /** Spends the one turn of STALLED. */
  async function stall() {
    dial(await listen(net.createServer((socket) => socket.on('error', () => {}))));
    await reaches({ accepted: 1 });
  }
  return { connections, reload, listen, reaches, stall, faults, logs };
}

/** A client whose `result` gives all the text that it received. */
export function dial(port, options = {}) {
  const socket = net.connect(typeof port === 'string' ? { path: port } : { port, host: '127.0.0.1', ...options });
  const parts = [];
  socket.on('data', (part) => parts.push(part)).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const closed = new Promise((resolve) => socket.on('close', () => resolve(Buffer.concat(parts).toString('latin1'))));
  return Object.assign(socket, { result: closed, received: () => Buffer.concat(parts).toString('latin1') });
}

export function greeter(options = {}) {
  return net.createServer(options, (socket) =>
    socket
      .on('error', () => {})
      .resume()
      .write('hello'),
  );
}
