// Several real processes on one Redis.
import { describe, expect, test } from 'vitest';
import { ask, askMany, served, startServer } from '../rate/http.ts';
import { runNode } from '../support/process.ts';
import { findRedis, startRedis, startRedisCluster } from '../support/redis.ts';
import { during } from './support.ts';

const redis = findRedis('the tests of a fleet on Redis');

async function startTaker(server, options) {
  const settings = { ...options, whenDown: 'closed', redis: { url: server.url, timeout: '10s' } };
  const taker = runNode(['test/rate/apps/taker.mjs', JSON.stringify(settings)]);
  await taker.printed(/ready/);
  async function take(key, times) {
    const earlier = taker.output().split('\n').length - 1;
    taker.child.stdin.write(`${key} ${times}\n`);
    return Number((await taker.printed(new RegExp(`^(?:.*\\n){${earlier}}${key} allowed (\\d+)\\n`)))[1]);
  }
  return { ...taker, take };
}

const sum = async (counts) => (await Promise.all(counts)).reduce((total, count) => total + count);
const commandsOf = async (server) =>
  Number(/total_commands_processed:(\d+)/.exec(await server.call('info', 'stats'))[1]);

describe.skipIf(!redis)('a fleet', () => {
  test('leases never overshoot, and a killed instance strands one at most', async () => {
    const server = await during(startRedis(redis));
    const takers = await Promise.all(
      [1, 2, 3].map(() => startTaker(server, { allow: '100000/30d', algorithm: 'fixed-window' })),
    );
    const lease = 1000;

    const everyone = await sum(takers.map((taker) => taker.take('first', 60_000)));
    expect(everyone).toBeLessThanOrEqual(100_000);
    expect(everyone).toBeGreaterThanOrEqual(100_000 - 2 * lease);
    expect(await commandsOf(server)).toBeLessThan(180_000 / 10);

    const [victim, ...survivors] = takers;
    expect(await victim.take('second', 20_000)).toBe(20_000);
    victim.child.kill('SIGKILL');
    const rest = await sum(survivors.map((taker) => taker.take('second', 80_000)));
    expect(rest).toBeLessThan(80_000);
    expect(rest).toBeGreaterThanOrEqual(80_000 - lease);
  });

  test('on Redis Cluster, a user limit and a route limit both hold over HTTP', async () => {
    const cluster = await during(startRedisCluster(redis));
    const limits = [
      { name: 'route', match: '/api', allow: '25/h', shared: true },
      { name: 'user', allow: '3/h', per: { header: 'x-user' }, shared: true },
    ];
    const policy = { redis: { ...cluster.settings, timeout: '10s' }, limits };
    const apps = await Promise.all([1, 2].map(() => startServer({ policy })));
    const passed = [];
    for (let user = 0; user < 12; user++)
      passed.push(served(await askMany(apps, 6, '/api', { 'x-user': `user-${user}` })));
    expect(passed).toEqual([3, 3, 3, 3, 3, 3, 3, 3, 1, 0, 0, 0]);
    for (const node of cluster.nodes) expect(await node.call('dbsize')).toBeGreaterThan(0);
  });

  test('over HTTP with Redis down, each limit does what its policy says, and recovers', async () => {
    const server = await during(startRedis(redis));
    await server.kill();
    const limits = ['local', 'open', 'closed'].map((whenDown) => ({
      match: `/${whenDown}`,
      allow: '6/h',
      shared: true,
      whenDown,
    }));
    const app = await startServer({ policy: { redis: { url: server.url, instances: 2, timeout: '10s' }, limits } });
    expect(served(await askMany(app, 10, '/local'))).toBe(3);
    expect(served(await askMany(app, 10, '/open'))).toBe(10);
    const { status, body } = await ask(app, '/closed');
    expect([status, JSON.parse(body).reason]).toEqual([503, 'limiter-unavailable']);
    await server.restart();
    await app.printed(/Redis at \S+ is back/);
    for (const { match } of limits) expect(served(await askMany(app, 10, match))).toBe(6);
  });
});
