import { describe, expect, test } from 'vitest';
import { runNode } from '../support/process.ts';
import { findRedis, startRedis, startRedisCluster, startRedisSentinel } from '../support/redis.ts';
import { allowedOf, during, expectEveryKeyToExpire, HOUR_MS, instance } from './support.ts';

const redis = findRedis('the Redis outage, Cluster and Sentinel tests');

describe.skipIf(!redis)('Redis', () => {
  test('down at boot: a local share, then Redis by itself, with nothing replayed', async () => {
    const server = await during(startRedis(redis));
    await server.kill();
    const one = instance({ url: server.url, instances: 2 });
    expect(await allowedOf(one, 20, 'ann')).toBe(5);
    expect(one.health()).toMatchObject({ connected: false, fallbacks: 20 });
    await server.restart();
    await one.connected();
    expect(await allowedOf(one, 20, 'ann')).toBe(10);
    expect(one.lines).toEqual([
      expect.stringMatching(/out of reach.*ECONNREFUSED/),
      expect.stringMatching(/^Redis at \S+ is back/),
    ]);
  });

  test('stalled: one wait for the deadline, then a share by the instances that Redis saw', async () => {
    const server = await during(startRedis(redis));
    const fleet = [1, 2].map(() => instance({ url: server.url, timeoutMs: 500 }));
    for (const each of fleet) await each.connected();
    const last = fleet[1];
    await last.take('counted');
    server.pause();
    expect((await last.take('ann')).allowed).toBe(true);
    const later = Array.from({ length: 9 }, () => last.limiter.take('ann', 1));
    expect(later.map(({ allowed }) => allowed)).toEqual([...Array(4).fill(true), ...Array(5).fill(false)]);
    server.resume();
    await last.connected();
    // Only the claim that was already on the wire reached Redis.
    expect(await allowedOf(fleet, 20, 'ann')).toBe(9);
  });

  test('a quota that changes during an outage is still divided by the instances', async () => {
    const server = await during(startRedis(redis));
    const fleet = [1, 2].map(() => instance({ url: server.url }));
    for (const each of fleet) await each.connected();
    const last = fleet[1];
    await last.take('counted');
    await server.kill();
    await expect.poll(() => last.health().connected).toBe(false);
    last.limiter.update({ name: 'test', quota: { algorithm: 'fixed-window', allow: { count: 6, windowMs: HOUR_MS } } });
    expect(await allowedOf(last, 20, 'ann')).toBe(3);
  });

  test('a blocked event loop is not taken for a slow Redis', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url, timeoutMs: 300 });
    await one.connected();
    const before = one.health().fallbacks;
    const taken = one.take('ann');
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600));
    await taken;
    expect(one.health().fallbacks).toBe(before);
  });

  test('restarted in traffic: every decision is made, and every key expires', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url }, { count: 1_000_000 });
    let running = true;
    const traffic = (async () => {
      for (let round = 0; running; round++) {
        expect(await allowedOf(one, 5, `user ${round % 50}`)).toBe(5);
        await new Promise((resolve) => setTimeout(resolve, 1));
      }
    })();
    await one.connected();
    await server.kill();
    await expect.poll(() => one.health().fallbacks).toBeGreaterThan(0);
    await server.restart();
    await one.connected();
    await server.call('script', 'flush');
    await one.connected();
    running = false;
    await traffic;
    await expectEveryKeyToExpire(server);
  });

  test('out of memory: decisions are local until it takes writes again', async () => {
    const server = await during(startRedis(redis));
    const one = instance({ url: server.url });
    await server.call('config', 'set', 'maxmemory', '1');
    expect(await allowedOf(one, 20, 'ann')).toBe(10);
    expect(one.lines).toEqual([expect.stringMatching(/OOM/)]);
    await server.call('config', 'set', 'maxmemory', '0');
    await one.connected();
  });

  test.each(['up', 'down'])('a script that never closes its limiter still ends, with Redis %s', async (state) => {
    const server = await during(startRedis(redis));
    if (state === 'down') await server.kill();
    const code = `import { rateLimiter } from 'spillway';
      console.log((await rateLimiter({ allow: '5/s', redis: '${server.url}' }).take('ann')).remaining);`;
    const script = runNode(['--input-type=module', '-e', code]);
    expect(await script.exited).toBe(0);
    expect(script.output()).toMatch(/^4$/m);
  });

  test('Sentinel: counts carry on at the new master', async () => {
    const { master, replica, settings } = await during(startRedisSentinel(redis));
    const one = instance(settings);
    expect(await allowedOf(one, 4, 'ann')).toBe(4);
    await expect.poll(async () => (await replica.call('keys', '*')).length, { timeout: 10_000 }).toBe(2);
    await master.kill();
    expect(await allowedOf(one, 20, 'bob')).toBe(10);
    await one.connected();
    expect(await allowedOf(one, 20, 'ann')).toBe(6);
    await expectEveryKeyToExpire(replica);
  });

  test('Cluster: limits hold, keys spread, and a lost node takes only its own keys with it', async () => {
    const { nodes, settings } = await during(startRedisCluster(redis));
    const fleet = [1, 2].map(() => instance(settings, { count: 3, whenDown: 'closed' }));
    const users = Array.from({ length: 40 }, (_, index) => `user ${index}`);
    expect(await Promise.all(users.map((user) => allowedOf(fleet, 8, user)))).toEqual(Array(40).fill(3));
    for (const node of nodes) await expectEveryKeyToExpire(node);

    const code = `import { rateLimiter } from 'spillway';
      console.log((await rateLimiter({ allow: '5/s', redis: ${JSON.stringify(settings)} }).take('ann')).remaining);`;
    expect(await runNode(['--input-type=module', '-e', code]).exited).toBe(0);

    await nodes[2].kill();
    const verdicts = await Promise.all(users.map((user) => fleet[0].take(`new ${user}`)));
    expect(new Set(verdicts.map(({ unavailable }) => unavailable))).toEqual(new Set([true, false]));
    await nodes[2].restart();
    const allAnswered = async () =>
      (await Promise.all(users.map((user) => fleet[0].take(`later ${user}`, 0)))).every(({ allowed }) => allowed);
    await expect.poll(allAnswered, { timeout: 30_000 }).toBe(true);
  });
});
