import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { rateLimiter } from '../../src/api/rate-limiter.ts';
import { ALGORITHMS } from '../../src/rate/quota.ts';
import { certificate } from '../support/certificate.ts';
import { scratch } from '../support/process.ts';
import { findProgram } from '../support/programs.ts';
import { findRedis, freePort, startRedis } from '../support/redis.ts';
import { allowedOf, during, expectEveryKeyToExpire, HOUR_MS, instance } from './support.ts';

const redis = findRedis('the Redis ledger tests');
const valkey = findProgram('valkey-server', { suites: 'the Valkey tests' });

for (const [product, program] of Object.entries({ Redis: redis, Valkey: valkey })) {
  describe.skipIf(!program)(product, () => {
    let server;
    beforeAll(async () => void (server = await startRedis(program)));
    afterAll(() => server.stop());

    test.each(ALGORITHMS)('three instances hold a small %s exactly, through many checkpoints', async (algorithm) => {
      const fleet = [1, 2, 3].map(() => instance({ url: server.url }, { name: algorithm, algorithm, count: 60 }));
      const remaining = [];
      for (let round = 0; round < 15; round++) {
        const verdicts = await Promise.all([...fleet, ...fleet].map((each) => each.take('ann@example.com')));
        remaining.push(...verdicts.filter(({ allowed }) => allowed).map((verdict) => verdict.remaining));
      }
      expect(remaining.toSorted((a, b) => a - b)).toEqual([...Array(60).keys()]);
      const { retryAfterMs } = await fleet[0].take('ann@example.com');
      if (algorithm === 'calendar-window')
        return expect(Date.UTC(new Date().getUTCFullYear() + 1) - Date.now() - retryAfterMs).toBeCloseTo(0, -4);
      const fullMs = algorithm.endsWith('bucket')
        ? HOUR_MS / 60
        : algorithm === 'sliding-counter'
          ? HOUR_MS + 6000
          : HOUR_MS;
      expect(fullMs - retryAfterMs).toBeGreaterThanOrEqual(0);
      expect(fullMs - retryAfterMs).toBeLessThan(20_000);
      expect(fleet.map((each) => each.health().fallbacks)).toEqual([0, 0, 0]);
    });

    test('keys are prefixed, versioned, expiring and short, and name no caller', async () => {
      await server.call('flushall');
      const one = instance({ url: server.url, prefix: 'shop' }, { name: 'a {b}', count: 100 });
      for (let taken = 0; taken < 50; taken++) await one.take('ann@example.com');
      await one.take('x'.repeat(10_000));
      const keys = await expectEveryKeyToExpire(server);
      expect(keys).toHaveLength(3);
      for (const key of keys) expect(key).toMatch(/^shop:v1:limit:a%20%7Bb%7D:([\w-]{22}|instances)$/);
      for (const key of keys.filter((each) => !each.endsWith('instances')))
        expect(await server.call('strlen', key)).toBeLessThan(300);
    });
  });
}

describe.skipIf(!redis)('rateLimiter', () => {
  test('two limiters of one name in one process share exactly', async () => {
    const server = await during(startRedis(redis));
    const twins = [1, 2].map(() => rateLimiter({ allow: '9/h', redis: { url: server.url, timeout: '10s' } }));
    expect([await allowedOf(twins, 8, 'ann'), await allowedOf(twins, 8, 'ann')]).toEqual([8, 1]);
    await Promise.all(twins.map((each) => each.close()));
  });

  test('a block outlives the window, whatever is claimed after it', async () => {
    const server = await during(startRedis(redis));
    const [first, second] = ['10s', '11s'].map((timeout) =>
      rateLimiter({ allow: '2/20ms', redis: { url: server.url, timeout } }),
    );
    await first.block('ann', '1h');
    for (let claims = 0; claims < 20; claims++) await first.refund('ann');
    await sleep(50);
    expect((await second.take('ann')).retryAfterMs).toBeGreaterThan(HOUR_MS - 60_000);
    await first.reset('ann');
    expect((await first.take('ann')).allowed).toBe(true);
    await expectEveryKeyToExpire(server);
    await Promise.all([first.close(), second.close()]);
  });

  test('is shared from its first take, refills on time, and can be reset', async () => {
    const server = await during(startRedis(redis));
    const [first, second] = ['10s', '11s'].map((timeout) =>
      rateLimiter({ allow: '2/2s', algorithm: 'sliding-log', redis: { url: server.url, timeout } }),
    );
    expect((await first.take('ann', 2)).allowed).toBe(true);
    const { allowed, retryAfterMs } = await second.take('ann');
    expect(allowed).toBe(false);
    await sleep(retryAfterMs + 2);
    expect((await second.take('ann', 2)).allowed).toBe(true);
    await second.reset('ann');
    expect(await second.take('ann')).toMatchObject({ allowed: true, remaining: 1 });
    await Promise.all([first.close(), second.close()]);
    await expect.poll(() => server.call('info', 'clients')).toMatch(/connected_clients:1\s/);
  });
});

describe.skipIf(!redis)('credentials', () => {
  test('a user and password may be in the URL or beside it, and a wrong one is named but not shown', async () => {
    const server = await during(startRedis(redis, { password: 'p@ss/word', config: ['user app on >s3cret ~* +@all'] }));
    const host = `127.0.0.1:${server.port}`;
    const right = [
      { url: `redis://:p%40ss%2Fword@${host}/2` },
      { url: `redis://app:s3cret@${host}/2` },
      { url: `redis://${host}/2`, password: 'p@ss/word' },
    ];
    expect(
      await allowedOf(
        right.map((settings) => instance(settings, { whenDown: 'closed' })),
        30,
        'ann',
      ),
    ).toBe(10);
    expect(await server.call('info', 'keyspace')).toMatch(/db2:/);
    const wrong = instance({ url: `redis://:hunter2@${host}` }, { whenDown: 'closed' });
    expect((await wrong.take('ann')).unavailable).toBe(true);
    expect(wrong.lines).toEqual([expect.stringMatching(/WRONGPASS/)]);
    expect(wrong.lines[0]).not.toContain('hunter2');
  });

  test('TLS checks the server, and can show a client certificate', async () => {
    const folder = scratch({ 'cert.pem': certificate().cert, 'key.pem': certificate().key });
    const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    let url;
    async function config() {
      url = `rediss://127.0.0.1:${await freePort()}`;
      return [
        `tls-port ${new URL(url).port}`,
        `tls-cert-file ${cert}`,
        `tls-key-file ${key}`,
        `tls-ca-cert-file ${cert}`,
      ];
    }
    await during(startRedis(redis, { config }));
    expect(await allowedOf(instance({ url, tls: { ca: cert, cert, key } }, { whenDown: 'closed' }), 20, 'ann')).toBe(
      10,
    );
    const unverified = instance({ url, tls: { cert, key, rejectUnauthorized: false } }, { whenDown: 'closed' });
    expect((await unverified.take('bob')).allowed).toBe(true);
    for (const [tls, cause] of [
      [{ cert, key }, /self.signed/],
      [{ ca: join(folder, 'missing.pem') }, /ENOENT/],
    ]) {
      const refused = instance({ url, tls }, { whenDown: 'closed' });
      expect((await refused.take('ann')).unavailable).toBe(true);
      expect(refused.lines[0]).toMatch(cause);
    }
  });
});
