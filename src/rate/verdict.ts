import type { Refusal } from '../base/refusal.ts';

/** A limit's answer to one request. */
export interface Verdict {
  readonly allowed: boolean;
  /** What the key has left after this answer. */
  readonly remaining: number;
  /** When refused, the time until the same cost would pass: Infinity if it exceeds the whole quota. Else 0. */
  readonly retryAfterMs: number;
  /** The time until more is available than now. */
  readonly resetMs: number;
  /** Leaky bucket: how long allowed work must wait for its turn. Else 0. */
  readonly waitMs: number;
  /** Refused only because the shared count is out of reach, and the limit fails closed. */
  readonly unavailable: boolean;
}

export function refusalOf({ unavailable, retryAfterMs }: Verdict, limit: string): Refusal {
  return { reason: unavailable ? 'limiter-unavailable' : 'rate-limit', retryAfterMs, limit };
}
