import { expect, onTestFinished } from 'vitest';
import { openLimiter } from '../../src/api/limiters.ts';
import { parseRate } from '../../src/policy/units.ts';
import { holdRedis } from '../../src/redis/holds.ts';

/** A busy test machine must not be taken for a slow Redis. */
export const PATIENT_MS = 10_000;
export const HOUR_MS = 3_600_000;
let instances = 0;

/** A limiter with a connection of its own, as another process would have. It closes when the test ends. */
export function instance(redis, { count = 10, algorithm = 'fixed-window', name = 'test', ...settings } = {}) {
  const lines = [];
  const reporter = {
    log: (level, event, message) => lines.push(message),
    fault: (stage, error) => expect.fail(error.stack),
  };
  const own = { timeoutMs: PATIENT_MS, ...redis, instance: instances++ };
  const quota = {
    algorithm,
    allow: algorithm === 'calendar-window' ? parseRate(`${count}/year`) : { count, windowMs: HOUR_MS },
    ...(algorithm === 'leaky-bucket' && { maxWaitMs: HOUR_MS - 1 }),
  };
  const { limiter, close } = openLimiter({ name, quota, ...settings }, own, reporter);
  const hold = holdRedis(own, reporter);
  onTestFinished(() => (close(), hold.release()));
  return {
    limiter,
    lines,
    health: () => hold.ledger.health(),
    take: async (key, cost = 1) => limiter.take(key, cost),
    /** Resolves once a decision has come from Redis. */
    async connected() {
      async function fromRedis() {
        const before = hold.ledger.fallbacks;
        await limiter.take(`probe ${instances++}`, 0);
        return hold.ledger.fallbacks === before;
      }
      await expect.poll(fromRedis, { timeout: 30_000, interval: 20 }).toBe(true);
    },
  };
}

/** Takes `times` at once, in turn from each of `fleet`, and counts those allowed. */
export async function allowedOf(fleet, times, key) {
  const targets = [fleet].flat();
  const verdicts = await Promise.all(Array.from({ length: times }, (_, at) => targets[at % targets.length].take(key)));
  return verdicts.filter(({ allowed }) => allowed).length;
}

export async function expectEveryKeyToExpire(server) {
  const keys = await server.call('keys', '*');
  expect(keys.length).toBeGreaterThan(0);
  expect(await server.call('info', 'keyspace')).toMatch(/keys=(\d+),expires=\1,/);
  return keys;
}

/** Stops it when the test ends. */
export async function during(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}
