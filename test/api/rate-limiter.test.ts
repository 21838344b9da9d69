import { once } from 'node:events';
import express from 'express';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { rateLimiter } from '../../src/api/rate-limiter.ts';
import { ShedError } from '../../src/base/refusal.ts';
import { measure } from '../../src/telemetry/metrics/measure.ts';
import { startAgent } from '../attach/http2/support.ts';

test('answers synchronously, by key and cost', () => {
  const limiter = rateLimiter({ allow: '5/min' });
  expect(limiter.take('ann', 3)).toMatchObject({ allowed: true, remaining: 2, retryAfterMs: 0 });
  expect(limiter.take('ann', 3)).toMatchObject({ allowed: false, remaining: 2 });
  expect(limiter.take('ann', 0)).toMatchObject({ allowed: true, remaining: 2 });
  expect(limiter.take('bob', 6)).toMatchObject({ allowed: false, retryAfterMs: Infinity });
  expect([limiter.take(7).remaining, limiter.take('7').remaining, limiter.take().remaining]).toEqual([4, 3, 4]);
  limiter.reset('ann');
  expect(limiter.take('ann', 5).allowed).toBe(true);
});

test('a cost of 0 says what a take of 1 would get, and begins no lock-out', () => {
  const limiter = rateLimiter({ allow: '1/min', blockFor: '1h' });
  limiter.take('ann');
  expect(limiter.take('ann', 0)).toMatchObject({ allowed: false, remaining: 0, headers: { 'Retry-After': '60' } });
  expect(limiter.take('ann').headers['Retry-After']).toBe('3600');
});

test.each([false, true])('refunds, blocks and resets, with shared: %s', async (shared) => {
  const limiter = rateLimiter({ allow: '5/15min', blockFor: '1h', shared });
  const retryMinutes = async () => Math.ceil((await limiter.take('ann')).retryAfterMs / 60_000);
  await limiter.take('ann', 3);
  await limiter.refund('ann');
  expect((await limiter.take('ann', 0)).remaining).toBe(3);
  await limiter.refund('ann', 99);
  expect((await limiter.take('ann')).remaining).toBe(4);
  await limiter.block('ann');
  await limiter.refund('ann');
  expect(await retryMinutes()).toBe(60);
  await limiter.block('ann', 120_000);
  expect(await retryMinutes()).toBe(2);
  await limiter.reset('ann');
  expect(await retryMinutes()).toBe(0);
  await expect(async () => limiter.block('ann', '60')).rejects.toThrow(/has no unit/);
  await expect(async () => limiter.refund('ann', -1)).rejects.toThrow(/not a cost/);
  await expect(async () => rateLimiter({ allow: '1/s', shared }).block('ann')).rejects.toThrow(/needs a duration/);
});

test('it shows in snapshots and metrics, without its keys', () => {
  const limiters = [rateLimiter({ name: 'exports', allow: '2/h' }), rateLimiter({ allow: '77/min' })];
  const { agent } = startAgent();
  for (const cost of [1, 0, 1, 1]) for (const limiter of limiters) limiter.take('ann@example.com', cost);
  const snapshot = agent.snapshot();
  expect(snapshot.quotas.limits.slice(-2)).toMatchObject([
    { name: 'exports', source: 'code', allowed: 2, refused: 1, keys: 1 },
    { name: '77/min', allowed: 3, refused: 0 },
  ]);
  expect(measure(snapshot).total('quota.refused', ({ limit }) => limit === 'exports')).toBe(1);
  expect(JSON.stringify(snapshot)).not.toContain('ann@');
});

test('a result carries the headers of its response', () => {
  const limiter = rateLimiter({ name: 'login', allow: '1/h' });
  const headers = { RateLimit: '"login";r=0;t=3600', 'RateLimit-Policy': '"login";q=1;w=3600' };
  expect(limiter.take('ann').headers).toEqual(headers);
  expect(limiter.take('ann').headers).toEqual({ ...headers, 'Retry-After': '3600' });
  expect(limiter.take('ann', 2).headers).not.toHaveProperty('Retry-After');
});

test("enforce waits for a leaky bucket's turn, and throws a ShedError past the longest wait", async () => {
  const limiter = rateLimiter({ allow: '1/200ms', algorithm: 'leaky-bucket', maxWaitMs: 200 });
  const startedAt = performance.now();
  const [, second, third] = await Promise.allSettled([limiter.enforce(), limiter.enforce(), limiter.enforce()]);
  expect(performance.now() - startedAt).toBeGreaterThan(190);
  expect(second.value.allowed).toBe(true);
  expect(third.reason).toBeInstanceOf(ShedError);
});

const HOSTS = {
  async Express(handle) {
    const app = express().set('env', 'test');
    const server = app.get('/', async (request, response) => response.send(await handle())).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return server;
  },
  async Fastify(handle) {
    const app = Fastify().get('/', handle);
    await app.listen({ port: 0, host: '127.0.0.1' });
    return app.server;
  },
};

test.each(Object.keys(HOSTS))('%s turns a refusal from enforce into a 429', async (host) => {
  const limiter = rateLimiter({ allow: '1/h' });
  const server = await HOSTS[host](() => limiter.enforce('ann').then(() => 'welcome'));
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  expect(await (await fetch(url)).text()).toBe('welcome');
  const { status, headers } = await fetch(url);
  expect(status).toBe(429);
  expect(Number(headers.get('retry-after'))).toBeGreaterThan(3500);
});

test.each([
  [undefined, /takes options/],
  [{}, /needs a rate/],
  [{ allow: '5' }, /allow: "5" has no period/],
  [{ allow: '5/s', algoritm: 'sliding-log' }, /Did you mean "algorithm"/],
  [{ allow: '5/s', algorithm: 'sliding-log', burst: 2 }, /needs the token-bucket algorithm/],
  [{ allow: '5/s', redis: 'localhost' }, /not a Redis URL/],
  [{ allow: '5/s', redis: { sendCommand() {} } }, /not a client/],
  [{ allow: '5/s', redis: { url: 'redis://127.0.0.1', timeout: '0s' } }, /redis.timeout/],
])('the options %j are refused with their cause', (options, cause) => {
  expect(() => rateLimiter(options)).toThrow(cause);
});

test('a bad key or cost is an error, and spends nothing', () => {
  const limiter = rateLimiter({ allow: '5/min' });
  for (const cost of [-1, 0.5, NaN, Infinity, '2', null]) expect(() => limiter.take('ann', cost)).toThrow(/not a cost/);
  for (const key of [null, {}, ['ann']]) expect(() => limiter.take(key)).toThrow(/string or a number/);
  expect(limiter.take('ann').remaining).toBe(4);
});
