// Limits that count by the answer, over each protocol.
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { connectTo, startAgent } from '../attach/http2/support.ts';
import { during } from '../redis/support.ts';
import { findRedis, startRedis } from '../support/redis.ts';
import { ask, askMany, startServer } from './http.ts';

const redis = findRedis('the test of failed logins across a fleet');
const LOGIN = { name: 'login', allow: '5/h', per: 'ip', count: 'failures', blockFor: '1d' };

async function expectOnlyFailuresToCount(apps) {
  for (let sent = 0; sent < 12; sent++) expect((await ask(apps[sent % apps.length], '/right')).status).toBe(200);
  // The last refund may still be on its way.
  await sleep(200);
  const statuses = (await askMany(apps, 60, '/wrong')).map(({ status }) => status);
  expect(statuses.sort()).toEqual([...Array(5).fill(401), ...Array(55).fill(429)]);
  expect(Number((await ask(apps[0], '/right')).headers['retry-after'])).toBeGreaterThan(86_000);
}

test('of 60 wrong logins at once 5 reach the app, and right ones spend nothing', async () => {
  await expectOnlyFailuresToCount([await startServer({ policy: { limits: [LOGIN] } })]);
});

test("the same holds across a cluster's workers", async () => {
  await expectOnlyFailuresToCount([await startServer({ policy: { limits: [LOGIN] }, args: ['2'] })]);
});

test.skipIf(!redis)('the same holds through Redis', async () => {
  const { url } = await during(startRedis(redis));
  const policy = { redis: { url, timeout: '10s' }, limits: [{ ...LOGIN, shared: true }] };
  await expectOnlyFailuresToCount(await Promise.all([1, 2].map(() => startServer({ policy }))));
});

/** Sends `failed` and its opposite in turn, and expects a quota of 2 to be spent by the failures alone. */
async function expectTwoFailures(send) {
  const refused = [];
  for (const fails of [false, false, false, true, false, true, false]) refused.push(await send(fails));
  expect(refused).toEqual([false, false, false, false, false, false, true]);
}
const TWO_FAILURES = { limits: [{ allow: '2/h', count: 'failures', headers: false }] };

test('HTTP/2 counts by status, and gRPC by its own', async () => {
  const { agent } = startAgent(TWO_FAILURES);
  const server = http2.createServer().on('stream', (stream, headers) => {
    const fails = headers[':path'] === '/true';
    if (!headers['content-type']) return stream.respond({ ':status': fails ? 403 : 302 }, { endStream: true });
    stream.respond({ ':status': 200 }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': fails ? 16 : 0 })).end();
  });
  const { get } = await connectTo(server);
  await expectTwoFailures(async (fails) => (await get(`/${fails}`)).status === 429);
  agent.update({ limits: [{ ...TWO_FAILURES.limits[0], name: 'grpc' }] });
  const grpc = { 'content-type': 'application/grpc' };
  await expectTwoFailures(async (fails) => 'spillway-reason' in (await get(`/${fails}`, grpc)).headers);
});

test('a WebSocket handshake counts by its status', async () => {
  startAgent(TWO_FAILURES);
  const server = http.createServer();
  const sockets = new WebSocketServer({ server, verifyClient: ({ req }) => req.url === '/false' });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (sockets.close(), void server.close()));
  await expectTwoFailures(async (fails) => {
    const client = new WebSocket(`ws://127.0.0.1:${server.address().port}/${fails}`);
    const error = await once(client, 'open').then(
      () => client.terminate(),
      (thrown) => thrown,
    );
    return /429/.test(error?.message);
  });
});
