import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { algorithmFor, ALGORITHMS, resolveQuota } from '../../src/rate/quota.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { STORES } from './ledgers.ts';
import * as reference from './references.ts';

const DAY_MS = 86_400_000;
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const OPTIONS = {
  'token-bucket': { burst: maybe(fc.integer({ min: 1, max: 30 })) },
  'leaky-bucket': { maxWaitMs: maybe(fc.integer({ min: 0, max: 60 })) },
  'sliding-counter': { subWindows: maybe(fc.integer({ min: 1, max: 25 })) },
};
const quotas = (algorithm) =>
  fc.record({
    algorithm: fc.constant(algorithm),
    allow: fc.record({ count: fc.integer({ min: 1, max: 24 }), windowMs: fc.integer({ min: 1, max: 60 }) }),
    ...OPTIONS[algorithm],
  });
const steps = fc.array(
  fc.record({
    afterMs: fc.oneof(fc.constant(0), fc.nat(4), fc.nat(40)),
    cost: fc.oneof(fc.constant(1), fc.nat(7)),
    key: fc.constantFrom('a', 'a', 'b'),
    process: fc.nat(2),
  }),
  { maxLength: 50, size: 'max' },
);
const SEEDED = { seed: 4, numRuns: 60 };

describe.each(Object.keys(STORES))('in %s', (store) => {
  function open(quota) {
    const clock = new VirtualClock();
    const limiters = STORES[store]({ name: 'test', quota }, clock);
    return {
      clock,
      limiters,
      take: async (key, cost = 1, process = 0) => limiters[process % limiters.length].take(key, cost),
    };
  }

  describe.each(ALGORITHMS)('%s', (algorithm) => {
    test('agrees with the naive reference', async () => {
      const property = fc.asyncProperty(quotas(algorithm), steps, async (quota, script) => {
        const { clock, take } = open(quota);
        const histories = { a: [], b: [] };
        const origins = {};
        for (const { afterMs, cost, key, process } of script) {
          clock.advance(afterMs);
          // A journal's time starts with its first claim, which moves the edges of sub-windows and nothing else.
          if (store === 'a Redis journal' && algorithm === 'sliding-counter') {
            const origin = origins[key];
            const expired = !origin || clock.time > origin.lastAt + algorithmFor(quota).memoryMs + 1;
            if (expired) histories[key] = [];
            origins[key] = { at: expired ? clock.time : origin.at, lastAt: clock.time };
          }
          const now = clock.time - (origins[key]?.at ?? 0);
          const history = histories[key];
          const before = reference.remaining(quota, history, now);
          const allowed = cost <= before;
          const verdict = await take(key, cost, process);
          expect(verdict.allowed).toBe(allowed);
          if (!allowed) continue;
          expect(verdict.remaining).toBe(before - cost);
          expect(verdict.waitMs).toBe(cost > 0 ? reference.waitMs(quota, history, now) : 0);
          if (cost > 0) history.push({ at: now, cost });
        }
      });
      await fc.assert(property, SEEDED);
    });

    test('advertises the exact retry time', async () => {
      let refusals = 0;
      const property = fc.asyncProperty(quotas(algorithm), steps, async (quota, script) => {
        const { clock, take } = open(quota);
        for (const { afterMs, cost, key, process } of script) {
          clock.advance(afterMs);
          const { allowed, retryAfterMs } = await take(key, cost, process);
          if (allowed) continue;
          expect(retryAfterMs === Infinity).toBe(cost > algorithmFor(quota).capacity);
          if (retryAfterMs === Infinity) continue;
          refusals++;
          clock.advance(retryAfterMs - 1);
          expect(await take(key, cost, process + 1)).toMatchObject({ allowed: false, retryAfterMs: 1 });
          clock.advance(1);
          expect((await take(key, cost, process + 2)).allowed).toBe(true);
        }
      });
      await fc.assert(property, SEEDED);
      expect(refusals).toBeGreaterThan(50);
    });

    test.each([5, 1000, 30 * DAY_MS, 365 * DAY_MS])(
      'counts exactly in a window of %d ms, with no timers',
      async (windowMs) => {
        const { clock, take } = open({
          algorithm,
          allow: { count: 7, windowMs },
          ...(algorithm === 'leaky-bucket' && { maxWaitMs: Math.ceil((windowMs * 6) / 7) }),
        });
        const burst = async () =>
          (await Promise.all(Array.from({ length: 20 }, (_, at) => take('a', 1, at)))).filter((each) => each.allowed)
            .length;
        const size = algorithm === 'leaky-bucket' && windowMs === 5 ? 8 : 7;
        expect(await burst()).toBe(size);
        expect(clock.pending).toBe(0);
        clock.advance(2 * windowMs);
        expect(await burst()).toBe(size);
      },
    );

    test('is not stopped by a wall clock that steps back', async () => {
      const { clock, take } = open({ algorithm, allow: { count: 2, windowMs: 1000 } });
      await take('a', 2);
      clock.wallOffset -= DAY_MS;
      expect((await take('a', 1, 1)).allowed).toBe(false);
      clock.advance(1100);
      expect((await take('a', 2, 1)).allowed).toBe(true);
    });

    test('keeps what a key has used when the quota changes', async () => {
      const { limiters, take } = open({ algorithm, allow: { count: 20, windowMs: 50_000 } });
      for (let spent = 0; spent < 12; spent++) await take('a', 1, spent);
      for (const limiter of limiters)
        limiter.update({ name: 'test', quota: { algorithm: 'fixed-window', allow: { count: 15, windowMs: 9000 } } });
      expect(await take('a')).toMatchObject({ allowed: true, remaining: 2 });
    });
  });

  test.each([
    [5, 60_000],
    [100, 900_000],
    [1000, 3_600_000],
  ])('with a sliding log, no window of %d in %d ms ever holds more', async (count, windowMs) => {
    const { clock, take } = open(resolveQuota({ allow: { count, windowMs }, algorithm: 'sliding-log' }));
    const times = [];
    for (; clock.time < 3 * windowMs; clock.advance(windowMs / count / 4))
      if ((await take('a')).allowed) times.push(clock.time);
    for (let index = count; index < times.length; index++)
      expect(times[index] - times[index - count]).toBeGreaterThanOrEqual(windowMs);
    expect(times.length).toBe(3 * count);
    expect((await take('b', count)).resetMs).toBe(windowMs);
  });
});

test('the default is a token bucket, which refills evenly', () => {
  const allow = { count: 5, windowMs: 60_000 };

  for (const written of [
    { allow },
    { allow, algorithm: 'token-bucket' },
    { allow, burst: 5 },
    { allow: { count: 5, windowMs: 1000 } },
  ]) {
    const clock = new VirtualClock();
    const [limiter] = STORES.memory({ name: 'test', quota: resolveQuota(written) }, clock);
    limiter.take('a', 5);
    expect(limiter.take('a', 1).retryAfterMs).toBe(written.allow.windowMs / 5);
  }
});
