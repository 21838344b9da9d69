import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { algorithmFor, ALGORITHMS, resolveQuota } from '../../src/rate/quota.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { STORES } from './ledgers.ts';
import * as reference from './references.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const OPTIONS = {
  'token-bucket': { burst: maybe(fc.integer({ min: 1, max: 30 })) },
  'leaky-bucket': { maxWaitMs: maybe(fc.integer({ min: 0, max: 60 })) },
  'sliding-counter': { subWindows: maybe(fc.integer({ min: 1, max: 25 })) },
};
const windows = (algorithm) =>
  algorithm === 'calendar-window' ? fc.constantFrom(1, 5, 12, 25, 60) : fc.integer({ min: 1, max: 60 });
const quotas = (algorithm) =>
  fc.record({
    algorithm: fc.constant(algorithm),
    allow: fc.record({ count: fc.integer({ min: 1, max: 24 }), windowMs: windows(algorithm) }),
    ...OPTIONS[algorithm],
  });
const steps = fc.array(
  fc.record({
    afterMs: fc.oneof(fc.constant(0), fc.nat(4), fc.nat(40)),
    cost: fc.oneof(fc.constant(1), fc.nat(7)),
    key: fc.constantFrom('a', 'a', 'b'),
    process: fc.nat(2),
    action: fc.constantFrom(...Array(12).fill('take'), 'refund', 'refund', 'refund', 'block'),
  }),
  { maxLength: 50, size: 'max' },
);
const SEEDED = { seed: 4, numRuns: 60 };

describe.each(Object.keys(STORES))('in %s', (store) => {
  function open(quota, settings) {
    const clock = new VirtualClock();
    const limiters = STORES[store]({ name: 'test', quota, ...settings }, clock);
    return {
      clock,
      limiters,
      take: async (key, cost = 1, process = 0) => limiters[process % limiters.length].take(key, cost),
    };
  }

  describe.each(ALGORITHMS)('%s', (algorithm) => {
    test.each([
      ['takes', false],
      ['takes, refunds and blocks', true],
    ])('agrees with the naive reference on %s', async (_, mixed) => {
      const blockFors = mixed ? fc.constantFrom(0, 3, 90) : fc.constant(0);
      const property = fc.asyncProperty(quotas(algorithm), blockFors, steps, async (quota, blockForMs, script) => {
        const { clock, limiters, take } = open(quota, { blockForMs, refundable: mixed });
        const { capacity, memoryMs } = algorithmFor(quota);
        const keys = { a: { history: [], blockedUntil: 0 }, b: { history: [], blockedUntil: 0 } };
        for (const { afterMs, cost, key, process, action } of script) {
          clock.advance(afterMs);
          const known = keys[key];
          // A journal's time starts with its first claim, which moves the edges of sub-windows and nothing else.
          if (store === 'a Redis journal' && algorithm === 'sliding-counter') {
            const kept = limiters.ledger.journals.get(`test ${key}`);
            if (!(kept?.expiresAt >= clock.wallNow())) Object.assign(known, { origin: clock.time, history: [] });
          }
          const now = clock.time - (known.origin ?? 0);
          const blocked = clock.time < known.blockedUntil;
          if (mixed && action !== 'take' && cost > 0) {
            await limiters[process % limiters.length][action](key, action === 'block' ? 10 * cost : cost);
            if (action === 'block') Object.assign(known, { blockedUntil: clock.time + 10 * cost, byApp: true });
            else if (reference.refund(quota, known.history, now, cost) > 0 && !known.byApp) known.blockedUntil = 0;
            // Other processes hear of a block that ends early within a second.
            if (blocked && limiters.length > 1) clock.advance(1001 + memoryMs);
            continue;
          }
          const before = blocked ? 0 : reference.remaining(quota, known.history, now);
          const allowed = (cost || 1) <= before;
          const verdict = await take(key, cost, process);
          expect(verdict.allowed).toBe(allowed);
          if (!allowed && !blocked && cost > 0 && cost <= capacity) {
            Object.assign(known, { blockedUntil: clock.time + blockForMs, byApp: false });
          }
          expect(verdict.retryAfterMs).toBeGreaterThanOrEqual(known.blockedUntil - clock.time);
          if (!allowed) continue;
          expect(verdict.remaining).toBe(before - cost);
          expect(verdict.waitMs).toBe(cost > 0 ? reference.waitMs(quota, known.history, now) : 0);
          if (cost > 0) known.history.push({ at: now, cost });
        }
      });
      await fc.assert(property, SEEDED);
    });

    const hourly = {
      algorithm,
      allow: { count: 5, windowMs: HOUR_MS },
      ...(algorithm === 'leaky-bucket' && { maxWaitMs: HOUR_MS - 1 }),
    };

    test('a lock-out outlasts the window and a change of quota, and a reset lifts it', async () => {
      const { clock, limiters, take } = open(hourly, { blockForMs: DAY_MS });
      for (const key of ['a', 'b']) {
        expect((await take(key, 5)).allowed).toBe(true);
        expect((await take(key, 0)).retryAfterMs).toBeLessThan(2 * HOUR_MS);
        expect(await take(key, 1, 1)).toMatchObject({ allowed: false, retryAfterMs: DAY_MS });
      }
      for (let hours = 1; hours < 24; hours++) {
        clock.advance(HOUR_MS);
        const quota = { algorithm: 'fixed-window', allow: { count: 9, windowMs: 1000 } };
        for (const limiter of limiters) limiter.sweep();
        if (hours === 12) for (const limiter of limiters) limiter.update({ name: 'test', quota, blockForMs: DAY_MS });
        expect(await take('a', 1, hours)).toMatchObject({ allowed: false, retryAfterMs: (24 - hours) * HOUR_MS });
      }
      await limiters[0].reset('b');
      expect((await take('b', 1, 1)).allowed).toBe(true);
      clock.advance(HOUR_MS);
      expect((await take('a')).allowed).toBe(true);
    });

    test('reservations that are all given back leave no count and no lock-out', async () => {
      const { limiters, take } = open(hourly, { blockForMs: DAY_MS, refundable: true });
      const verdicts = await Promise.all(Array.from({ length: 60 }, () => take('a')));
      expect(verdicts.filter(({ allowed }) => allowed)).toHaveLength(5);
      await Promise.all(Array.from({ length: 9 }, () => limiters[0].refund('a', 1)));
      expect(await take('a', 5)).toMatchObject({ allowed: true, remaining: 0 });
    });

    test('calls that are not awaited take effect in order', async () => {
      const { limiters, take } = open(hourly);
      const [first, , second, , third] = await Promise.all([
        take('a', 5),
        limiters[0].refund('a', 2),
        take('a'),
        limiters[0].block('a', DAY_MS),
        take('a'),
      ]);
      expect([first.remaining, second.remaining, third.retryAfterMs]).toEqual([0, 1, DAY_MS]);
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

    test.each([5, 1000, 7 * DAY_MS, ...(algorithm === 'calendar-window' ? [] : [365 * DAY_MS])])(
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

    test('keeps what a key has used when the quota changes', async () => {
      const { limiters, take } = open({ algorithm, allow: { count: 20, windowMs: 50_000 } });
      for (let spent = 0; spent < 12; spent++) await take('a', 1, spent);
      for (const limiter of limiters)
        limiter.update({ name: 'test', quota: { algorithm: 'fixed-window', allow: { count: 15, windowMs: 9000 } } });
      expect(await take('a')).toMatchObject({ allowed: true, remaining: 2 });
    });
  });

  test.each(ALGORITHMS.filter((name) => name !== 'calendar-window'))(
    '%s is not stopped by a wall clock that steps back',
    async (algorithm) => {
      const { clock, take } = open({ algorithm, allow: { count: 2, windowMs: 1000 } });
      await take('a', 2);
      clock.wallOffset -= DAY_MS;
      expect((await take('a', 1, 1)).allowed).toBe(false);
      clock.advance(1100);
      expect((await take('a', 2, 1)).allowed).toBe(true);
    },
  );

  test('a calendar month ends at midnight in its zone, though the clocks change within it', async () => {
    const allow = { count: 3, windowMs: 30 * DAY_MS, period: 'month' };
    const { clock, take } = open({ algorithm: 'calendar-window', allow, timeZone: 'Europe/Paris' });
    clock.wallOffset = Date.parse('2027-10-01T00:00+02:00');
    const monthMs = 31 * DAY_MS + HOUR_MS;
    expect(await take('a', 3)).toMatchObject({ allowed: true, resetMs: monthMs });
    clock.advance(monthMs - 1);
    expect(await take('a', 1, 1)).toMatchObject({ allowed: false, retryAfterMs: 1 });
    clock.advance(1);
    expect(await take('a', 3, 1)).toMatchObject({ allowed: true, resetMs: 30 * DAY_MS });
    clock.wallOffset -= DAY_MS;
    expect((await take('a', 1, 2)).allowed).toBe(false);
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
