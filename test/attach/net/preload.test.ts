import { join } from 'node:path';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runNode, scratch, startApp } from '../../support/process.ts';
import { dial, STALLED, until } from './support.ts';

const script = (text) => join(scratch({ 'app.cjs': text }), 'app.cjs');
const GREETER = `
  const server = require('node:net').createServer((socket) => socket.on('error', () => {}).resume().write('hello'));
  server.listen(0, '127.0.0.1', () => console.log('port ' + server.address().port));`;
const greeted = (clients) => clients.filter((client) => client.received() === 'hello').length;

test.each(['rr', 'none'])('cluster workers share one pace, with scheduling policy %s', async (scheduling) => {
  const file = script(`
    const cluster = require('node:cluster');
    if (cluster.isPrimary) {
      let ready = 0;
      cluster.on('listening', (_, { port }) => ++ready === 3 && setTimeout(() => console.log('port ' + port), 300));
      for (let count = 0; count < 3; count++) cluster.fork();
    } else require('node:net').createServer((socket) => socket.on('error', () => {}).end('hello')).listen(0, '127.0.0.1');`);
  const env = { NODE_CLUSTER_SCHED_POLICY: scheduling };
  const { port } = await startApp(file, { policy: { connections: { pace: '60/s' } }, env });
  const startedAt = performance.now();
  const greetings = await Promise.all(Array.from({ length: 45 }, () => dial(port).result));
  expect(greetings).toEqual(Array(45).fill('hello'));
  // With a pace for each worker, this would take a third as long.
  expect(performance.now() - startedAt).toBeGreaterThan(650);
});

test('an edit of the policy file lets a stalled line in', async () => {
  const { port, policyFile } = await startApp(script(GREETER), { policy: { connections: STALLED } });
  const clients = [dial(port), dial(port), dial(port)];
  await until(() => expect(greeted(clients)).toBe(1));
  writeFileSync(policyFile, 'connections: { pace: 1000/s }');
  await until(() => expect(greeted(clients)).toBe(3));
});

test("the agent's own server is neither paced nor counted", async () => {
  const policy = { connections: { ...STALLED, max: 2 }, admin: { port: 0 } };
  const { port, printed } = await startApp(script(GREETER), { policy });
  const [admin] = await printed(/http:\/\/127\.0\.0\.1:\d+/);
  for (let count = 0; count < 3; count++) dial(port);
  const notices = async () => (await (await fetch(`${admin}/status`)).json()).notices.join();
  await until(async () => expect(await notices()).toContain('paced: 1 waiting'));
});

test('a process exits once its server has closed on a line of waiting connections', async () => {
  const file = script(`${GREETER}
    process.stdin.once('data', () => { process.stdin.destroy(); server.close(() => console.log('closed')); });`);
  const app = await startApp(file, { policy: { connections: STALLED } });
  const clients = [dial(app.port), dial(app.port), dial(app.port)];
  for (const client of clients) client.write(Buffer.alloc(100_000));
  await until(() => expect(greeted(clients)).toBe(1));
  clients.find((client) => client.received()).destroy();
  app.child.stdin.write('stop');
  expect([await app.exited, app.output()]).toEqual([0, expect.stringContaining('closed')]);
});

test("an exception in the app's listener is uncaught as ever, for a connection that waited", async () => {
  const file = script(`
    const net = require('node:net');
    let count = 0;
    const server = net.createServer(() => { if (++count === 2) throw new Error('from the app'); });
    server.listen(0, '127.0.0.1', () => [1, 2].forEach(() => net.connect(server.address().port, '127.0.0.1')));`);
  const app = runNode(['--require', 'spillway/register', file], { policy: { connections: { pace: '5/s' } } });
  expect([await app.exited, app.output()]).toEqual([1, expect.stringContaining('Error: from the app')]);
});
