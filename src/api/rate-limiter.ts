import { ShedError, statusOf } from '../base/refusal.ts';
import type { Reporter } from '../base/reporter.ts';
import { foregroundClock } from '../platform/clock.ts';
import type { RedisInput } from '../policy/sections/redis.ts';
import { parseBlockDuration } from '../policy/units.ts';
import { quote } from '../policy/wording.ts';
import { RateLimitFields } from '../rate/headers.ts';
import { LocalLimiter } from '../rate/limiter.ts';
import { refusalOf, type Verdict } from '../rate/verdict.ts';
import { createReporter } from '../telemetry/log.ts';
import { tallyFor } from './limiter-tallies.ts';
import { openLimiter } from './limiters.ts';
import { type RateLimiterOptions, readRateLimiterOptions } from './rate-limiter-options.ts';

export type { RateLimiterOptions };
export type RateLimitKey = string | number | bigint;

export interface RateLimitResult extends Verdict {
  /** RateLimit and RateLimit-Policy, and Retry-After on a refusal. They are made when read. */
  readonly headers: Record<string, string>;
}

interface Common {
  /**
   * Takes, waits for a leaky bucket's turn, and resolves. A refusal is a `ShedError` with `statusCode` and `headers`,
   * which Express, Fastify and Koa answer with a 429.
   */
  enforce(key?: RateLimitKey, cost?: number): Promise<RateLimitResult>;
  /** Lets go of Redis. An open limiter never holds the process open either. */
  close(): Promise<void>;
}

export interface RateLimiter extends Common {
  /** Spends `cost` (default 1) if the key has that much. A cost of 0 asks what a take of 1 would get. */
  take(key?: RateLimitKey, cost?: number): RateLimitResult;
  /** Gives back `cost` (default 1) of what the key took, as when its attempt turns out not to count. */
  refund(key?: RateLimitKey, cost?: number): void;
  /** Refuses the key for `duration` (default: `blockFor`), such as `1h` or a number of milliseconds. */
  block(key?: RateLimitKey, duration?: string | number): void;
  /** Gives the key its whole quota back, and lifts any block. */
  reset(key?: RateLimitKey): void;
}

export interface SharedRateLimiter extends Common {
  /** Spends `cost` (default 1) if the key has that much. A cost of 0 asks what a take of 1 would get. No outage makes it reject. */
  take(key?: RateLimitKey, cost?: number): Promise<RateLimitResult>;
  refund(key?: RateLimitKey, cost?: number): Promise<void>;
  block(key?: RateLimitKey, duration?: string | number): Promise<void>;
  reset(key?: RateLimitKey): Promise<void>;
}

let reporter: Reporter | undefined;

/** A rate limit on keys that only your code knows. It is synchronous, unless it is shared. */
export function rateLimiter(options: RateLimiterOptions & { redis?: undefined; shared?: false }): RateLimiter;
export function rateLimiter(
  options: RateLimiterOptions & ({ redis: RedisInput } | { shared: true }),
): SharedRateLimiter;
export function rateLimiter(options: RateLimiterOptions): RateLimiter | SharedRateLimiter;
export function rateLimiter(options: RateLimiterOptions): RateLimiter | SharedRateLimiter {
  const settings = readRateLimiterOptions(options);
  const { label, shared } = settings;
  const fields = new RateLimitFields(label, settings.quota.allow);
  const { limiter, close } = shared
    ? openLimiter(settings, settings.redis, (reporter ??= createReporter()))
    : { limiter: new LocalLimiter(settings, foregroundClock, Math.random), close() {} };
  const tally = tallyFor(settings.title, limiter);
  let hasRefunded = false;

  function resultOf(verdict: Verdict, cost: number): Result {
    if (cost > 0 && verdict.allowed) tally.allowed++;
    else if (cost > 0) tally.refused++;
    return new Result(verdict, fields);
  }

  async function takeShared(key: unknown = '', cost: number = 1): Promise<Result> {
    const verdict = limiter.take(checkedKey(key), checkedCost(cost));
    return resultOf('then' in verdict ? await verdict : verdict, cost);
  }

  async function enforce(key?: unknown, cost?: number): Promise<RateLimitResult> {
    const result = await takeShared(key, cost);
    if (!result.allowed) {
      const refusal = refusalOf(result, label);
      // Koa hides the message of an error that is not marked as fit to show.
      throw Object.assign(new ShedError('The request', refusal), {
        status: statusOf(refusal),
        expose: true,
        headers: result.headers,
      });
    }
    if (result.waitMs > 0) await new Promise<void>((resolve) => foregroundClock.after(result.waitMs, resolve));
    return result;
  }

  function refund(key: unknown = '', cost: unknown = 1): void | Promise<void> {
    if (!hasRefunded) limiter.update({ ...settings, refundable: (hasRefunded = true) });
    return checkedCost(cost) > 0 ? limiter.refund(checkedKey(key), cost as number) : undefined;
  }

  function block(key: unknown = '', duration: unknown = settings.blockForMs): void | Promise<void> {
    if (duration === undefined) throw new TypeError("block() needs a duration, such as '1h', or the option blockFor.");
    return limiter.block(checkedKey(key), parseBlockDuration(duration));
  }

  const reset = (key: unknown = ''): void | Promise<void> => limiter.reset(checkedKey(key));
  const common = { enforce, close: async () => close() };
  if (!shared) {
    const take = (key: unknown = '', cost: number = 1): Result =>
      resultOf(limiter.take(checkedKey(key), checkedCost(cost)) as Verdict, cost);
    return { take, refund, block, reset, ...common } satisfies RateLimiter;
  }
  return {
    take: takeShared,
    refund: async (key, cost) => refund(key, cost),
    block: async (key, duration) => block(key, duration),
    reset: async (key) => reset(key),
    ...common,
  } satisfies SharedRateLimiter;
}

class Result implements RateLimitResult {
  declare readonly allowed: boolean;
  declare readonly remaining: number;
  declare readonly retryAfterMs: number;
  declare readonly resetMs: number;
  declare readonly waitMs: number;
  declare readonly unavailable: boolean;
  readonly #fields: RateLimitFields;

  constructor(verdict: Verdict, fields: RateLimitFields) {
    this.allowed = verdict.allowed;
    this.remaining = verdict.remaining;
    this.retryAfterMs = verdict.retryAfterMs;
    this.resetMs = verdict.resetMs;
    this.waitMs = verdict.waitMs;
    this.unavailable = verdict.unavailable;
    this.#fields = fields;
  }

  get headers(): Record<string, string> {
    const headers: Record<string, string> = this.unavailable
      ? {}
      : { RateLimit: this.#fields.state(this), 'RateLimit-Policy': this.#fields.policy };
    if (!this.allowed && this.retryAfterMs < Infinity)
      headers['Retry-After'] = String(Math.ceil(this.retryAfterMs / 1000));
    return headers;
  }
}

function checkedKey(key: unknown): string {
  if (typeof key === 'string') return key;
  if (typeof key === 'number' || typeof key === 'bigint') return String(key);
  throw new TypeError(
    `A rate limit's key must be a string or a number, not ${key === null ? 'null' : `of type ${typeof key}`}.`,
  );
}

function checkedCost(cost: unknown): number {
  if (Number.isInteger(cost) && (cost as number) >= 0) return cost as number;
  throw new RangeError(`${quote(cost)} is not a cost. It must be a whole number from 0 up.`);
}
