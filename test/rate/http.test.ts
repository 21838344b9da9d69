import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { freePort } from '../support/redis.ts';
import { ask, askMany, served, startServer } from './http.ts';

test('a spent quota is a 429 that says when to retry, and probes pass it', async () => {
  const app = await startServer({
    policy: { limits: [{ name: 'api', allow: '2/min', algorithm: 'sliding-log', per: 'ip' }] },
  });
  expect((await ask(app)).headers).toMatchObject({ ratelimit: '"api";r=1;t=60', 'ratelimit-policy': '"api";q=2;w=60' });
  await ask(app);
  const { status, headers, body } = await ask(app);
  expect(status).toBe(429);
  expect(Number(headers['retry-after'])).toBeGreaterThan(40);
  expect(headers.ratelimit).toBe(`"api";r=0;t=${headers['retry-after']}`);
  expect(JSON.parse(body)).toMatchObject({ status: 429, reason: 'rate-limit', limit: 'api' });
  expect((await ask(app, '/healthz')).status).toBe(200);
});

test('a request that one limit refuses spends no other, and an unlimited route has no headers', async () => {
  const limits = [
    { match: '/api/**', allow: '10/h' },
    { match: '/api/login', allow: '2/h' },
  ];
  const app = await startServer({ policy: { limits } });
  expect(served(await askMany(app, 20, '/api/login'))).toBe(2);
  expect(served(await askMany(app, 20, '/api/items'))).toBe(8);
  expect((await ask(app, '/home')).headers).not.toHaveProperty('ratelimit');
});

test('a request that overload refuses spends no quota', async () => {
  const policy = {
    queue: { maxWait: '20ms' },
    routes: [{ match: '/slow', maxConcurrency: 1 }],
    limits: [{ allow: '20/h' }],
  };
  const app = await startServer({ policy });
  const crowd = await askMany(app, 10, '/slow');
  expect(crowd.filter(({ status }) => status === 503).length).toBe(10 - served(crowd));
  expect(served(crowd)).toBeLessThan(10);
  let later = 0;
  while ((await ask(app)).status !== 429) later++;
  expect(later).toBe(20 - served(crowd));
});

test('a flood of new keys does not free a blocked one', async () => {
  const app = await startServer({
    policy: { limits: [{ allow: '1/h', per: { header: 'x-key' }, maxMemory: '1KiB' }] },
  });
  expect(served(await askMany(app, 2, '/', { 'x-key': 'blocked' }))).toBe(1);
  for (let key = 0; key < 100; key++) await ask(app, '/', { 'x-key': key });
  expect((await ask(app, '/', { 'x-key': 'blocked' })).status).toBe(429);
});

test('a leaky bucket queues a burst, and refuses what would wait too long', async () => {
  const app = await startServer({
    policy: { limits: [{ allow: '1/700ms', algorithm: 'leaky-bucket', maxWait: '1.5s' }] },
  });
  const startedAt = performance.now();
  const answers = await askMany(app, 8);
  expect(served(answers)).toBeGreaterThanOrEqual(3);
  expect(served(answers)).toBeLessThan(6);
  expect(Math.max(...answers.map(({ at }) => at)) - startedAt).toBeGreaterThan(1390);
});

test('counts survive an edit of the policy file', async () => {
  const app = await startServer({ policy: { limits: [{ name: 'api', allow: '3/h' }] } });
  expect(served(await askMany(app, 5))).toBe(3);
  writeFileSync(app.policyFile, JSON.stringify({ limits: [{ name: 'api', allow: '5/h' }] }));
  await expect.poll(async () => (await ask(app)).status, { timeout: 20_000 }).toBe(200);
  expect(served(await askMany(app, 5))).toBe(1);
});

test("the app's own headers are sent as it wrote them", async () => {
  const app = await startServer({ policy: { limits: [{ name: 'api', allow: '2/min', algorithm: 'sliding-log' }] } });
  expect((await ask(app, '/raw')).headers).toMatchObject({ 'set-cookie': ['a=1', 'b=2'], ratelimit: '"api";r=1;t=60' });
});

test("the status names a proxy that is not trusted, and the app's own limiters", async () => {
  const port = await freePort();
  const policy = { admin: { port }, limits: [{ name: 'api', allow: '9/h', per: 'ip' }] };
  const app = await startServer({ policy, env: { IN_CODE: '3/h' } });
  await ask(app, '/in-code', { 'x-forwarded-for': '198.51.100.7' });
  const [line] = await app.printed(/The limit "api" .* add "trustedProxies: \[loopback\]" to the policy\./);
  const status = () => fetch(`http://127.0.0.1:${port}/status`).then((response) => response.json());
  await expect
    .poll(status, { timeout: 10_000 })
    .toMatchObject({ notices: [line], quotas: [{ name: 'api' }, { name: '3/h' }] });
});
