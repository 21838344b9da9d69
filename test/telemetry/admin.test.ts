import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';
import { isAllowedHost } from '../../src/telemetry/admin/routes.ts';
import { scratch, runNode, startApp } from '../support/process.ts';
import { eventually, here, scraped, send, startReceiver, startWithAdmin } from './support.ts';

const offered = async (app) => scraped(await app.metrics(), 'spillway_request_offered_total');

test('the port is on loopback, read-only and checks the host, and its own requests are not limited or counted', async () => {
  const policy = { admin: { port: 0, allowedHosts: 'Shop.Internal:9464' }, limits: [{ name: 'one', allow: '1/h' }] };
  const app = await startWithAdmin(undefined, { policy });
  const statusOf = async (path, options) => (await send(app.admin + path, options)).status;
  expect(app.admin).toMatch(/^http:\/\/127\.0\.0\.1:/);
  for (const path of ['/', '/page.js', '/page.css', '/status?after=junk', '/metrics']) {
    expect(await statusOf(path)).toBe(200);
    expect(await statusOf(path, { method: 'HEAD', headers: { host: 'shop.internal' } })).toBe(200);
    expect(await statusOf(path, { headers: { host: 'other.example' } })).toBe(403);
    expect(await statusOf(path, { method: 'POST' })).toBe(405);
  }
  for (const path of ['/../package.json', '/index.js', '//', '/%']) expect(await statusOf('', { path })).toBe(404);
  expect(await offered(app)).toBe(0);

  for (let count = 0; count < 3; count++) await send(`${app.url}/orders?key=hunter2`);
  const status = await app.status();
  expect(status).toMatchObject({
    state: 'healthy',
    classes: [{ priority: 'normal', offered: 3, served: 1, refused: 2 }],
    routes: [{ route: '/orders' }],
  });
  expect(scraped(await app.metrics(), 'spillway_quota_refused_total', 'limit="one"')).toBe(2);
  expect(JSON.stringify(status) + (await app.metrics())).not.toContain('hunter2');
});

test.for([
  ['localhost:9464', true],
  ['LOCALHOST.', true],
  ['10.1.2.3:80', true],
  ['[::1]:9464', true],
  ['shop:9464', true],
  [undefined, false],
  ['', false],
  ['localhost.other.example', false],
  ['127.0.0.1.other.example', false],
  ['localhost:80@other.example', false],
  ['[other.example]', false],
])('Host: %s is allowed: %s', ([host, allowed]) => {
  expect(isAllowedHost(host, ['shop'])).toBe(allowed);
});

test('no name under another domain is allowed', () => {
  const start = fc.string({
    unit: fc.constantFrom('localhost', 'shop', '127.0.0.1', '::1', '.', ':', '[', ']', '@', '8'),
  });
  fc.assert(
    fc.property(start, (text) => !isAllowedHost(`${text}.other.example:80`, ['shop'])),
    { seed: 1, numRuns: 2000 },
  );
});

test('a URL among the allowed hosts is an error', () => {
  expect(() => loadPolicy({ admin: { port: 1, allowedHosts: ['http://shop/'] } })).toThrow(/is not a host name/);
});

test('a busy port does not stop the app, is reported once, and is taken when it is free', async () => {
  const other = await startReceiver();
  const app = await startApp(here('apps/service.cjs'), { policy: { admin: { port: other.port } } });
  await app.printed(/the port is in use/);
  expect((await send(app.url)).status).toBe(200);
  other.server.close();
  await app.printed(/live page at/);
  expect((await send(`${other.url}/status`)).body).toContain('Not shedding');
  expect(app.output().match(/in use/g)).toHaveLength(1);
});

test('an open page does not keep the process alive, and a script with no server opens no port', async () => {
  const app = await startWithAdmin();
  await app.status();
  await send(`${app.url}/close`);
  const polling = setInterval(() => app.status().catch(() => {}), 50);
  expect(await app.exited.finally(() => clearInterval(polling))).toBe(0);

  const script = runNode(['--require', 'spillway/register', '-e', 'setTimeout(() => {}, 200)'], {
    policy: { admin: { port: 0 } },
  });
  expect([await script.exited, script.output()]).toEqual([0, '']);
});

test('a policy without the port closes it', async () => {
  const app = await startWithAdmin();
  writeFileSync(app.policyFile, 'mode: enforce');
  await eventually(() => expect(send(app.admin)).rejects.toThrow('ECONNREFUSED'));
});

describe('under cluster', () => {
  test('one port shows all workers, and keeps the counts of one that ends', async () => {
    const app = await startWithAdmin(here('apps/cluster.cjs'));
    const pids = async () => (await app.status()).workers.map(({ pid }) => pid);
    await eventually(async () => expect(await pids()).toHaveLength(3));
    const answered = new Set();
    for (let count = 0; count < 30; count++) answered.add(Number((await send(app.url)).body));
    expect(answered.size).toBeGreaterThan(1);
    await eventually(async () => expect(await offered(app)).toBe(30));
    expect(scraped(await app.metrics(), 'spillway_policy_active')).toBe(3);

    const [ended] = answered;
    process.kill(ended, 'SIGKILL');
    await eventually(async () => expect((await pids()).filter((pid) => pid !== ended)).toHaveLength(3));
    expect(await offered(app)).toBe(30);
    expect(app.output().match(/live page at/g)).toHaveLength(1);
    expect(app.output()).not.toContain('the app heard');
  });

  test('with no agent in the primary, one worker serves the port for all', async () => {
    const app = await startWithAdmin(here('apps/cluster.cjs'), { preload: [], env: { TMPDIR: scratch() } });
    await eventually(async () => expect((await app.status()).workers).toHaveLength(3));
    for (let count = 0; count < 30; count++) await send(app.url);
    await eventually(async () => expect(await offered(app)).toBe(30));
  });
});
