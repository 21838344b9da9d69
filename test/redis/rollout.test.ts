// This build and the released one, on the same keys.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { rateLimiter } from '../../src/api/rate-limiter.ts';
import { findRedis, startRedis } from '../support/redis.ts';
import { releasedRateLimiter } from '../support/release.ts';
import { allowedOf } from './support.ts';

const redis = findRedis('the tests of a rollout');
const RELEASED_ALGORITHMS = ['token-bucket', 'leaky-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'];

describe.skipIf(!redis)('beside the released build', () => {
  let server;
  let released;
  beforeAll(async () => {
    server = await startRedis(redis);
    released = await import(releasedRateLimiter());
  });
  afterAll(() => server.stop());

  function pair(name, options, newOptions) {
    const common = { name, ...options, redis: server.url };
    const limiters = [released.rateLimiter(common), rateLimiter({ ...common, ...newOptions })];
    onTestFinished(() => Promise.all(limiters.map((each) => each.close())));
    return limiters;
  }

  test.each(RELEASED_ALGORITHMS)('%s counts exactly, before, during and after a rollout', async (algorithm) => {
    const maxWaitMs = algorithm === 'leaky-bucket' ? 86_400_000 - 1 : undefined;
    const [old, now] = pair(algorithm, { allow: '100/d', algorithm, maxWaitMs }, { blockFor: '1ms' });
    // Runs long enough for each to write checkpoints that the other reads.
    const turns = [
      ...Array(30).fill(old),
      ...Array(20).fill(now),
      ...Array(10).fill([old, now, now]).flat(),
      ...Array(10).fill(old),
      ...Array(10).fill(now),
    ];
    for (const [index, limiter] of turns.entries()) {
      expect(await limiter.take('ann')).toMatchObject({ allowed: true, remaining: 99 - index });
      await sleep(1);
    }
    expect(await allowedOf([old, now], 10, 'ann')).toBe(0);
  });

  test('a log that is read in part stays whole for the released build', async () => {
    const [old, now] = pair('long', { allow: '400/h', algorithm: 'sliding-log' });
    for (let taken = 0; taken < 300; taken++) await Promise.all([now.take('ann'), sleep(1)]);
    const [seenByOld, seenNow] = [await old.take('ann', 350), await now.take('ann', 350)];
    // Less a lease, of 1% at most.
    expect(seenNow.remaining).toBeOneOf([96, 97, 98, 99, 100]);
    expect(seenByOld.remaining).toBe(seenNow.remaining);
    expect(seenByOld.retryAfterMs).toBeGreaterThanOrEqual(seenNow.retryAfterMs);
    expect(seenNow.retryAfterMs).toBeGreaterThan(seenNow.resetMs + 200);
  });

  test("each honours the other's reset", async () => {
    const [old, now] = pair('reset', { allow: '3/h' });
    for (const [key, resets, takes] of [
      ['ann', old, now],
      ['bob', now, old],
    ]) {
      await takes.take(key, 2);
      await sleep(5);
      await resets.reset(key);
      expect(await takes.take(key)).toMatchObject({ allowed: true, remaining: 2 });
    }
  });

  test('the released build passes over refunds and blocks, and never allows more for them', async () => {
    const [old, now] = pair('actions', { allow: '5/h' });
    await now.take('ann', 3);
    await now.refund('ann');
    await now.block('ann', '1h');
    expect(await old.take('ann')).toMatchObject({ allowed: true, remaining: 1 });
  });

  test('a change to a calendar window keeps what was used, both ways', async () => {
    const [old, now] = pair('calendar', { allow: '30/y', algorithm: 'fixed-window' }, { algorithm: 'calendar-window' });
    for (const [index, limiter] of [old, now, old].flatMap((each) => Array(10).fill(each)).entries()) {
      expect((await limiter.take('ann')).remaining).toBe(29 - index);
    }
  });
});
