// Redis as it is often found: shared with a cache, locked down, sharded, or quick to hang up.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { PolicyHistory } from '../../src/config/history.ts';
import { RedisConnection } from '../../src/redis/connection.ts';
import { root } from '../support/process.ts';
import { findRedis, freePort, startRedis } from '../support/redis.ts';
import { allowedOf, during, expectEveryKeyToExpire, HOUR_MS, instance } from './support.ts';

const redis = findRedis('the tests of an ordinary Redis');

describe.skipIf(!redis)('Redis', () => {
  test.each(['fixed-window', 'sliding-log', 'token-bucket'])(
    'that evicts: instances keep to the %s that they knew',
    async (algorithm) => {
      const server = await during(startRedis(redis, { config: ['maxmemory-policy volatile-lru'] }));
      const fleet = [1, 2, 3].map(() => instance({ url: server.url }, { algorithm, count: 50 }));
      async function evict() {
        await server.call('config', 'set', 'maxmemory', '1');
        await expect.poll(() => server.call('dbsize')).toBe(0);
        await server.call('config', 'set', 'maxmemory', '0');
      }
      async function everyoneLooks(key) {
        for (const each of fleet) await each.take(key, 0);
      }
      expect(await allowedOf(fleet, 30, 'ann')).toBe(30);
      await fleet[0].limiter.block('bob', 2 * HOUR_MS);
      await everyoneLooks('ann');
      await evict();
      for (const each of fleet) expect((await each.take('ann')).allowed).toBe(true);
      expect(await allowedOf(fleet, 90, 'ann')).toBe(17);
      const { retryAfterMs } = await fleet[0].take('ann');
      await evict();
      await sleep(1050);
      expect(await allowedOf(fleet, 90, 'ann')).toBe(0);
      expect((await fleet[0].take('bob')).allowed).toBe(false);
      const newcomer = instance({ url: server.url }, { algorithm, count: 50 });
      const refusal = await newcomer.take('ann');
      expect(refusal.allowed).toBe(false);
      expect(refusal.retryAfterMs).toBeLessThan(retryAfterMs - 1000);
      expect(fleet[0].lines).toEqual([expect.stringMatching(/maxmemory-policy is volatile-lru/)]);
      await expectEveryKeyToExpire(server);

      await allowedOf(fleet, 9, 'cy');
      await newcomer.limiter.reset('cy');
      expect((await fleet[0].take('cy')).remaining).toBe(49);
    },
  );

  test('that restarts empty: a spent key stays spent, meanwhile and afterwards', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url });
    expect(await allowedOf(one, 8, 'ann')).toBe(8);
    await server.kill();
    await expect.poll(() => one.health().connected).toBe(false);
    expect(await allowedOf(one, 20, 'ann')).toBe(2);
    await server.restart();
    await one.connected();
    await sleep(1050);
    expect(await allowedOf(one, 20, 'ann')).toBe(0);
    expect(await allowedOf(instance({ url: server.url }), 20, 'ann')).toBe(0);
  });

  test('that closes idle connections: no outage', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url }, { whenDown: 'closed' });
    for (let taken = 0; taken < 3; taken++) {
      expect((await one.take('ann')).remaining).toBe(9 - taken);
      await sleep(550);
      expect(await server.call('client', 'kill', 'type', 'normal')).toBe(1);
      await sleep(5);
    }
    expect(one.lines).toEqual([]);
    expect(one.health()).toMatchObject({ connected: true, errors: 0 });
  });

  test('is not blamed when this process stalls for longer than a silent server is given', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url, timeoutMs: 1000 });
    await one.connected();
    const taken = one.take('ann');
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2200));
    await taken;
    expect((await one.take('ann')).remaining).toBe(8);
    expect(one.lines).toEqual([]);
  });

  test('that stays silent is given up, and connected to again', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url, timeoutMs: 1000 });
    await one.connected();
    const connections = async () => Number(/connections_received:(\d+)/.exec(await server.call('info', 'stats'))[1]);
    const before = await connections();
    server.pause();
    await one.take('ann');
    await sleep(2200);
    server.resume();
    await one.connected();
    expect(await connections()).toBeGreaterThan(before + 1);
  });

  test.each([
    [
      'is a replica',
      async () => [`replicaof 127.0.0.1 ${await freePort()}`],
      /READONLY|read.only/,
      ['replicaof', 'no', 'one'],
    ],
    [
      'denies TIME',
      ['user default on nopass ~* +@all -time'],
      /can't run this command|no permissions/,
      ['acl', 'setuser', 'default', '+time'],
    ],
  ])('that %s: down, with the cause, until that is mended', async (_, config, cause, mend) => {
    const server = await during(startRedis(redis, { config }));
    const one = instance({ url: server.url });
    for (let round = 0; round < 20; round++) await Promise.all([one.take('ann'), sleep(40)]);
    expect(one.lines).toEqual([expect.stringMatching(cause)]);
    expect(one.health().connected).toBe(false);
    await server.call(...mend);
    await one.connected();
    expect(one.lines[1]).toMatch(/is back/);
  });

  test('sharded behind one address: keys go one at a time, and each claim counts once', async () => {
    const config = async () => ['cluster-enabled yes', `cluster-port ${await freePort()}`];
    const server = await during(startRedis(redis, { config }));
    await server.call('cluster', 'addslotsrange', 0, 16383);
    await expect.poll(() => server.call('cluster', 'info'), { timeout: 10_000 }).toMatch(/cluster_state:ok/);
    const one = instance({ url: server.url }, { count: 3, whenDown: 'closed' });
    const users = Array.from({ length: 80 }, (_, index) => `user ${index}`);
    for (const allowed of [2, 1]) {
      expect(await Promise.all(users.map((user) => allowedOf(one, 2, user)))).toEqual(Array(80).fill(allowed));
    }
    expect(one.lines).toEqual([]);
  });

  test('needs no more than the ACL in the manual', async () => {
    const [rule] = /^ACL SETUSER .*$/m.exec(readFileSync(join(root, 'docs/rate-limits.md'), 'utf8'));
    const server = await during(startRedis(redis, { config: ['maxmemory-policy allkeys-lru'] }));
    await server.call(...rule.split(' '));
    const settings = { url: `${server.url}/1`, username: 'spillway', password: 'PASSWORD' };
    const one = instance(settings, { algorithm: 'sliding-log', count: 100 });
    for (let taken = 0; taken < 80; taken++) await Promise.all([one.take('ann'), sleep(1)]);
    await one.limiter.refund('ann', 1);
    await server.call('flushall');
    expect((await one.take('ann')).remaining).toBe(20);
    await one.limiter.block('ann', 1000);
    await one.limiter.reset('ann');
    const connection = new RedisConnection(settings);
    expect(await new PolicyHistory(await connection.ready(), settings, 'shop').head()).toBeNull();
    connection.close();
    expect(await server.call('acl', 'log')).toEqual([]);
    expect(one.health()).toMatchObject({ errors: 0, fallbacks: 0 });
  });
});
