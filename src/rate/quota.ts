import type { Clock } from '../base/clock.ts';
import type { Rate } from '../base/rate.ts';
import type { Algorithm } from './algorithm.ts';
import { Bucket } from './bucket.ts';
import { Calendar, isCalendarRate } from './calendar.ts';
import { FixedWindow } from './fixed-window.ts';
import { SlidingCounter } from './sliding-counter.ts';
import { SlidingLog } from './sliding-log.ts';

export const ALGORITHMS = [
  'token-bucket',
  'leaky-bucket',
  'fixed-window',
  'sliding-log',
  'sliding-counter',
  'calendar-window',
] as const;
export type AlgorithmName = (typeof ALGORITHMS)[number];

export const MOST_SUB_WINDOWS = 100;

/** What each key may spend. Plain data, so that it can travel to a cluster's primary. */
export interface Quota {
  readonly allow: Rate;
  readonly algorithm: AlgorithmName;
  /** Token bucket: the most that passes at once. Default: the count of `allow`. */
  readonly burst?: number | undefined;
  /** Leaky bucket: the longest wait. Default: one window's count may queue, for a minute at most. */
  readonly maxWaitMs?: number | undefined;
  /** Sliding counter. Default 10. */
  readonly subWindows?: number | undefined;
  /** Calendar window. Default: UTC. */
  readonly timeZone?: string | undefined;
}

export type WrittenQuota = Omit<Quota, 'algorithm'> & { readonly algorithm?: AlgorithmName | undefined };

const MINUTE_MS = 60_000;
const MOST_LOG_ENTRIES = 10_000;

/** Fills in the defaults. It throws if an option does not belong to the algorithm. */
export function resolveQuota({ allow, algorithm: named, burst, maxWaitMs, subWindows, timeZone }: WrittenQuota): Quota {
  const algorithm = named ?? 'token-bucket';
  const owners = [
    ['A burst', burst, 'token-bucket'],
    ['A longest wait', maxWaitMs, 'leaky-bucket'],
    ['A number of sub-windows', subWindows, 'sliding-counter'],
    ['A time zone', timeZone, 'calendar-window'],
  ] as const;
  for (const [option, value, owner] of owners) {
    if (value !== undefined && algorithm !== owner)
      throw new RangeError(`${option} needs the ${owner} algorithm, not ${algorithm}.`);
  }
  if (algorithm === 'calendar-window' && !isCalendarRate(allow)) {
    throw new RangeError('A calendar window is one day, week, month or year, as in 10000/month, or divides an hour.');
  }
  return { allow, algorithm, burst, maxWaitMs, subWindows, timeZone };
}

export function algorithmFor(quota: Quota): Algorithm {
  const { allow, maxWaitMs } = quota;
  switch (quota.algorithm) {
    case 'token-bucket':
      return new Bucket(allow, quota.burst ?? allow.count, false);
    case 'leaky-bucket': {
      const places = Math.floor(((maxWaitMs ?? MINUTE_MS) * allow.count) / allow.windowMs) + 1;
      return new Bucket(allow, maxWaitMs === undefined ? Math.min(places, allow.count) : places, true);
    }
    case 'fixed-window':
      return new FixedWindow(allow);
    case 'calendar-window':
      return new FixedWindow(allow, new Calendar(allow, quota.timeZone));
    case 'sliding-log':
      return new SlidingLog(allow, MOST_LOG_ENTRIES);
    case 'sliding-counter':
      return new SlidingCounter(allow, quota.subWindows ?? 10);
  }
}

export function timeFor(algorithm: Algorithm, clock: Pick<Clock, 'now' | 'wallNow'>): number {
  return Math.floor(algorithm.onWallClock ? clock.wallNow() : clock.now());
}

/** Equal for two quotas when one can read the other's state. */
export function signatureOf({ allow, algorithm, burst, maxWaitMs, subWindows, timeZone }: Quota): string {
  return `${algorithm}/${allow.count}/${allow.windowMs}/${burst ?? maxWaitMs ?? subWindows ?? timeZone ?? ''}`;
}

/** What one of `instances` may spend by itself. */
export function shareOf(quota: Quota, instances: number): Quota {
  const allow = { ...quota.allow, count: Math.ceil(quota.allow.count / instances) };
  return { ...quota, allow, burst: quota.burst && Math.ceil(quota.burst / instances) };
}
