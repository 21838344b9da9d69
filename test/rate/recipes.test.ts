// The set-ups of the manual, read from its pages.
import { once } from 'node:events';
import { createServer } from 'node:http';
import ipaddr from 'ipaddr.js';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { loadPolicy } from '../../src/config/load.ts';
import { classify, rateLimiter } from '../../src/index.ts';
import { Identity } from '../../src/policy/identity.ts';
import { startAgent } from '../attach/http2/support.ts';
import { requestOf } from '../policy/support.ts';
import { during } from '../redis/support.ts';
import { read } from '../support/files.ts';
import { findRedis, startRedis } from '../support/redis.ts';

const redis = findRedis('the tests of the Redis recipes');

function recipe(heading, language) {
  const section = read('docs/migrating.md').split(`### ${heading}`)[1];
  return section.split(`\`\`\`${language}\n`)[1].split('```')[0];
}

/** Gives a function that sends a request `times` at once, and counts the answers that are not a 429. */
async function serve(policy) {
  startAgent(policy);
  const server = createServer((request, response) =>
    response.writeHead(Number(request.headers['x-status'] ?? 200)).end(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const send = (line, headers) => {
    const { method, url } = requestOf(line);
    return fetch(`http://127.0.0.1:${server.address().port}${url}`, { method, headers });
  };
  const passes = async (times, line, headers) =>
    (await Promise.all(Array.from({ length: times }, () => send(line, headers)))).filter(({ status }) => status !== 429)
      .length;
  return { send, passes };
}

test('twenty failed logins in 15 minutes', async () => {
  const { send, passes } = await serve(parse(recipe('Twenty failed', 'yaml')));
  for (let round = 0; round < 3; round++) expect(await passes(15, 'POST /login')).toBe(15);
  expect(await passes(40, 'POST /login', { 'x-status': 401 })).toBe(20);
  const refusal = await send('POST /login');
  expect((await refusal.json()).error).toMatch(/^Too many failed logins/);
  expect(Number(refusal.headers.get('retry-after'))).toBeGreaterThan(850);
});

test('nine sign-in paths share 10 a minute, and static files are not counted', async () => {
  const policy = parse(recipe('Nine sign-in', 'yaml'));
  const paths = policy.limits[0].match.map((path) => path.replace('/**', '').replace(':token', 'abc'));
  const { passes } = await serve(policy);
  const from = (client) => ({ 'x-forwarded-for': client });
  expect(paths).toHaveLength(9);
  for (const path of paths) expect(await passes(1, `POST ${path}`, from('198.51.100.7'))).toBe(1);
  expect(await passes(20, '/login/static/app.js', from('198.51.100.7'))).toBe(20);
  expect(await passes(5, '/login', from('198.51.100.7'))).toBe(1);
  expect(await passes(5, '/login', from('198.51.100.8'))).toBe(5);
});

describe.skipIf(!redis)('a quota per user and route, in Redis, that fails open', () => {
  /** The bucket refills by one a second meanwhile. */
  const expectQuota = (passed) => expect(passed).toSatisfy((count) => count >= 60 && count < 70);

  test('as a policy', async () => {
    const server = await during(startRedis(redis));
    const policy = parse(recipe('A quota per user', 'yaml'));
    const { passes } = await serve({ ...policy, redis: { url: server.url, timeout: '10s' } });
    const code = recipe('A quota per user', 'js').replace(/^import.*/, '');
    new Function('classify', code)((callback) => onTestFinished(classify(callback)));
    const ann = { authorization: 'Bearer token-1' };
    expectQuota(
      (await passes(40, '/api/projects/red/tasks', ann)) + (await passes(40, '/api/projects/blue/tasks', ann)),
    );
    expectQuota(await passes(80, '/api/teams', ann));
    expectQuota(await passes(80, '/api/teams'));
    expect(await server.call('dbsize')).toBe(4);
    await server.kill();
    await expect.poll(() => passes(80, '/api/teams', ann), { timeout: 10_000 }).toBe(80);
  });

  test('in code', async () => {
    const server = await during(startRedis(redis));
    vi.stubEnv('REDIS_URL', server.url);
    const app = Fastify().addHook(
      'onRequest',
      async (request) => void (request.user = { id: request.headers['x-user'] }),
    );
    const limiter = new Function('app', 'rateLimiter', `${recipe('A quota per user', 'ts')} return api;`)(
      app,
      rateLimiter,
    );
    onTestFinished(() => limiter.close());
    app.get('/users/:name', async () => 'ok');
    const passes = async (user) => {
      const sent = Array.from({ length: 80 }, (_, at) =>
        app.inject({ url: `/users/u${at}`, headers: { 'x-user': user } }),
      );
      return (await Promise.all(sent)).filter(({ statusCode }) => statusCode === 200).length;
    };
    for (const user of ['ann', 'bob']) expectQuota(await passes(user));
    await server.kill();
    await expect.poll(() => passes('ann'), { timeout: 10_000 }).toBe(80);
  });
});

// What each platform sends on for a client at 198.51.100.7 that claims to be 1.1.1.1.
test.each([
  ['AWS', { 'x-forwarded-for': '1.1.1.1, 198.51.100.7' }],
  ['AWS', { 'x-forwarded-for': '1.1.1.1, 198.51.100.7:4711' }],
  ['Google', { 'x-forwarded-for': '1.1.1.1,198.51.100.7,34.1.1.1' }],
  ['Heroku', { 'x-forwarded-for': '1.1.1.1, 198.51.100.7' }],
  ['Cloudflare', { 'x-forwarded-for': '1.1.1.1,198.51.100.7, 172.70.1.1', 'cf-connecting-ip': '198.51.100.7' }],
  ['Fly', { 'x-forwarded-for': '1.1.1.1, 198.51.100.7, 66.241.1.1', 'fly-client-ip': '198.51.100.7' }],
])('the recipe for %s finds the client in %j', (platform, headers) => {
  const row = read('docs/policy.md')
    .split('\n')
    .find((line) => line.startsWith(`| ${platform}`));
  const { policy } = loadPolicy(
    parse(
      row
        .split('|')[2]
        .match(/`[^`]+`/g)
        .join('\n')
        .replaceAll('`', ''),
    ),
  );
  expect(new Identity(policy, () => ipaddr).address(requestOf('/', headers, '10.1.2.3'))).toBe('198.51.100.7');
});

test.each([undefined, null, ''])('a caller of %j names nobody, so the address counts', async (caller) => {
  const { passes } = await serve({ trustedProxies: 'loopback', limits: [{ allow: '2/h', per: 'caller' }] });
  onTestFinished(classify(() => ({ caller })));
  for (const client of ['198.51.100.7', '198.51.100.8'])
    expect(await passes(3, '/', { 'x-forwarded-for': client })).toBe(2);
});
