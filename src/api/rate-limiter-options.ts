import { validatePolicy } from '../config/validate.ts';
import type { RedisSettings } from '../policy/policy.ts';
import { parseRedisUrl, type RedisInput } from '../policy/sections/redis.ts';
import {
  formatRate,
  parseBlockDuration,
  parseBytes,
  parseCount,
  parseDuration,
  parseFlag,
  parseRate,
  parseTimeZone,
} from '../policy/units.ts';
import { parseChoice, quote } from '../policy/wording.ts';
import { type LimiterSettings, WHEN_DOWN, type WhenDown } from '../rate/limiter.ts';
import { type AlgorithmName, ALGORITHMS, MOST_SUB_WINDOWS, resolveQuota, signatureOf } from '../rate/quota.ts';
import { explained, readOptions } from './options.ts';

export interface RateLimiterOptions {
  /** What each key may spend, such as `5/min`, `100/s` or `10/15min`. */
  readonly allow: string;
  /** Default: `token-bucket`. */
  readonly algorithm?: AlgorithmName | undefined;
  /** Token bucket: the most that passes at once. Default: the count of `allow`. */
  readonly burst?: number | undefined;
  /** Leaky bucket: the longest wait. Default: one window's count may queue, for a minute at most. */
  readonly maxWaitMs?: number | undefined;
  /** Sliding counter: the parts of a window. Default 10. */
  readonly subWindows?: number | undefined;
  /** Calendar window: such as `Europe/Paris`. Default: UTC. */
  readonly timeZone?: string | undefined;
  /** A key that is refused is then refused for this long: `15min`, or a number of milliseconds. */
  readonly blockFor?: string | number | undefined;
  /** Names the limit in headers and metrics. Shared limiters with the same name, or with none and the same quota, share counts. */
  readonly name?: string | undefined;
  /** For the counts of all keys. Default 64 MiB. */
  readonly maxMemoryBytes?: number | undefined;
  /** Holds across every instance that uses this Redis. It takes what a policy's `redis` does. */
  readonly redis?: RedisInput | undefined;
  /** Without `redis`: holds across the workers of `node:cluster`. */
  readonly shared?: boolean | undefined;
  /** While the shared counts are out of reach. Default `local`: each instance enforces its share. */
  readonly whenDown?: WhenDown | undefined;
}

export interface RateLimiterSettings extends LimiterSettings {
  /** What headers and errors call the limit. */
  readonly label: string;
  /** What snapshots and metrics call it. */
  readonly title: string;
  readonly redis: RedisSettings | undefined;
  readonly shared: boolean;
}

const PARSERS = {
  allow: parseRate,
  algorithm: (value: unknown) => parseChoice(value, ALGORITHMS),
  burst: (value: unknown) => parseCount(value),
  maxWaitMs: parseDuration,
  subWindows: (value: unknown) => parseCount(value, 1, MOST_SUB_WINDOWS),
  timeZone: parseTimeZone,
  blockFor: parseBlockDuration,
  name: parseName,
  maxMemoryBytes: parseBytes,
  redis: parseRedis,
  shared: parseFlag,
  whenDown: (value: unknown) => parseChoice(value, WHEN_DOWN),
};

export function readRateLimiterOptions(options: RateLimiterOptions): RateLimiterSettings {
  if (typeof options !== 'object' || options === null)
    throw new TypeError("rateLimiter() takes options, such as { allow: '5/min' }.");
  const {
    allow,
    name,
    redis,
    shared = false,
    whenDown,
    maxMemoryBytes,
    blockFor,
    ...rest
  } = readOptions('rateLimiter()', options, PARSERS);
  if (allow === undefined) throw new TypeError("rateLimiter() needs a rate, such as { allow: '5/min' }.");
  const quota = explained('rateLimiter()', () => resolveQuota({ allow, ...rest }));
  return {
    name: `code:${name ?? signatureOf(quota)}`,
    label: name ?? 'default',
    title: name ?? formatRate(allow),
    quota,
    blockForMs: blockFor,
    maxMemoryBytes,
    whenDown,
    redis,
    shared: shared || redis !== undefined,
  };
}

function parseName(value: unknown): string {
  if (typeof value === 'string' && value.trim() !== '') return value;
  throw new RangeError(`${quote(value)} is not a name.`);
}

function parseRedis(value: unknown): RedisSettings | undefined {
  if (typeof value !== 'object' || value === null || value instanceof URL) return { url: parseRedisUrl(value) };
  if ('sendCommand' in value)
    throw new RangeError('Give the URL, not a client. The limiter keeps a connection of its own.');
  return validatePolicy({ data: { redis: value }, lineOf: () => undefined }, 'its settings').redis;
}
