import type { Rate } from '../policy/policy.ts';
import type { Algorithm } from './algorithm.ts';
import { Bucket } from './bucket.ts';
import { FixedWindow } from './fixed-window.ts';
import { SlidingCounter } from './sliding-counter.ts';
import { SlidingLog } from './sliding-log.ts';

export const ALGORITHMS = ['token-bucket', 'leaky-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'] as const;
export type AlgorithmName = (typeof ALGORITHMS)[number];

/** What each key may spend. Plain data, so that it can travel to a cluster's primary. */
export interface Quota {
  readonly allow: Rate;
  /** Default: a token bucket. */
  readonly algorithm?: AlgorithmName | undefined;
  /** Token bucket: the most that passes at once. Default: the count of `allow`. */
  readonly burst?: number | undefined;
  /** Leaky bucket: the longest wait. Default: one window's count may queue, for a minute at most. */
  readonly maxWaitMs?: number | undefined;
  /** Sliding counter. Default 10. */
  readonly subWindows?: number | undefined;
}

const MINUTE_MS = 60_000;

export function algorithmFor(quota: Quota): Algorithm {
  const { allow, burst, maxWaitMs } = quota;
  switch (quota.algorithm) {
    case 'fixed-window':
      return new FixedWindow(allow);
    case 'sliding-log':
      return new SlidingLog(allow, 10_000);
    case 'sliding-counter':
      return new SlidingCounter(allow, quota.subWindows ?? 10);
    case 'leaky-bucket': {
      const places = Math.floor(((maxWaitMs ?? MINUTE_MS) * allow.count) / allow.windowMs) + 1;
      return new Bucket(allow, maxWaitMs === undefined ? Math.min(places, allow.count) : places, true);
    }
    case undefined:
      // A full bucket that refills evenly lets nine through in the first minute of `5/min`. Whoever wrote no
      // more than that means five, so each token comes back a whole window after it was spent.
      if (burst === undefined && allow.windowMs >= MINUTE_MS) return new SlidingLog(allow, 60);
  }
  return new Bucket(allow, burst ?? allow.count, false);
}

/** Equal for two quotas exactly when one can read the other's state. */
export function signatureOf({ allow, algorithm, burst, maxWaitMs, subWindows }: Quota): string {
  return [allow.count, allow.windowMs, algorithm, burst, maxWaitMs, subWindows].join('/');
}

/** What one of `instances` may spend by itself. */
export function shareOf(quota: Quota, instances: number): Quota {
  const allow = { count: Math.ceil(quota.allow.count / instances), windowMs: quota.allow.windowMs };
  return { ...quota, allow, burst: quota.burst && Math.ceil(quota.burst / instances) };
}
