import type { Refusal } from '../base/refusal.ts';
import type { Algorithm, Cells } from './algorithm.ts';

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

/** Every decision comes from here. With `spend` false it only looks. */
export function decide(
  algorithm: Algorithm,
  cells: Cells,
  at: number,
  now: number,
  cost: number,
  spend: boolean,
): Verdict {
  let remaining = algorithm.remaining(cells, at, now);
  let waitMs = 0;
  const allowed = cost <= remaining;
  if (allowed && spend && cost > 0) {
    waitMs = algorithm.spend(cells, at, now, cost);
    remaining -= cost;
  }
  const resetMs = remaining < algorithm.capacity ? algorithm.refillMs(cells, at, now, remaining + 1) : 0;
  const retryAfterMs = allowed ? 0 : cost === 1 ? resetMs : retryMs(algorithm, cells, at, now, cost);
  return { allowed, remaining, retryAfterMs, resetMs, waitMs, unavailable: false };
}

function retryMs(algorithm: Algorithm, cells: Cells, at: number, now: number, cost: number): number {
  return cost > algorithm.capacity ? Infinity : algorithm.refillMs(cells, at, now, cost);
}

/** Starts a new state with what a key had used under another quota, so that changing a limit frees nobody. */
export function carryOver(algorithm: Algorithm, cells: Cells, at: number, now: number, used: number): void {
  if (used > 0) algorithm.spend(cells, at, now, Math.min(used, algorithm.capacity));
}

export function refusalOf({ unavailable, retryAfterMs }: Verdict, limit: string): Refusal {
  return { reason: unavailable ? 'limiter-unavailable' : 'rate-limit', retryAfterMs, limit };
}
