// All that happens to one key. Its state is its block, and then its algorithm's counts.
import type { Algorithm, Cells } from './algorithm.ts';
import type { Verdict } from './verdict.ts';

/** The first number is when the key's block ends. It is negative for one that the app set, which no refund lifts. */
export const COUNTS = 1;
/** A short copy of a state gives exact answers for costs up to this. */
export const EXACT_TOKENS = 8;

export function newState(algorithm: Algorithm): number[] {
  // Most have three numbers, and a literal is several times as quick to make.
  return algorithm.width === 2 ? [0, 0, 0] : Array<number>(COUNTS + algorithm.width).fill(0);
}

/** Every decision comes from here. With `spend` false it only looks. A cost of 0 looks at a cost of 1. */
export function decide(
  algorithm: Algorithm,
  cells: Cells,
  at: number,
  now: number,
  cost: number,
  spend: boolean,
  blockForMs = 0,
): Verdict {
  const counts = at + COUNTS;
  let remaining = algorithm.remaining(cells, counts, now);
  let waitMs = 0;
  const allowed = cost <= remaining && remaining > 0 && blockedMs(cells, at, now) <= 0;
  if (allowed && spend && cost > 0) {
    waitMs = algorithm.spend(cells, counts, now, cost);
    remaining -= cost;
  }
  let resetMs = remaining < algorithm.capacity ? algorithm.refillMs(cells, counts, now, remaining + 1) : 0;
  let retryAfterMs = 0;
  if (!allowed) {
    if (spend && cost > 0 && cost <= algorithm.capacity) lockOut(cells, at, now, blockForMs);
    retryAfterMs = cost <= 1 && remaining <= 0 ? resetMs : retryMs(algorithm, cells, counts, now, cost);
    const leftMs = blockedMs(cells, at, now);
    if (leftMs > 0) {
      retryAfterMs = Math.max(retryAfterMs, leftMs);
      resetMs = Math.max(remaining > 0 ? 0 : resetMs, leftMs);
      remaining = 0;
    }
  }
  // Made in one place, so that the compiler can do away with it when the caller only copies it.
  return { allowed, remaining, retryAfterMs, resetMs, waitMs, unavailable: false };
}

function retryMs(algorithm: Algorithm, cells: Cells, counts: number, now: number, cost: number): number {
  if (cost > algorithm.capacity) return Infinity;
  return cost > algorithm.remaining(cells, counts, now) ? algorithm.refillMs(cells, counts, now, cost) : 0;
}

/** Zero or less when the key is not blocked. */
export function blockedMs(cells: Cells, at: number, now: number): number {
  return Math.abs(cells[at]!) - now;
}

/** What the key could spend now. */
export function available(algorithm: Algorithm, cells: Cells, at: number, now: number): number {
  return blockedMs(cells, at, now) > 0 ? 0 : algorithm.remaining(cells, at + COUNTS, now);
}

export function used(algorithm: Algorithm, cells: Cells, at: number, now: number): number {
  return algorithm.capacity - algorithm.remaining(cells, at + COUNTS, now);
}

/** The block that follows a refusal. Refusals within it do not lengthen it. */
export function lockOut(cells: Cells, at: number, now: number, forMs: number): void {
  if (forMs > 0 && blockedMs(cells, at, now) <= 0) cells[at] = now + forMs;
}

/** The app's own block, in place of any other. */
export function block(cells: Cells, at: number, now: number, forMs: number): void {
  cells[at] = -(now + forMs);
}

/**
 * Nothing is granted during a lock-out, so what is given back in one was reserved before it.
 * The quota was then not truly spent, and the lock-out ends.
 */
export function refund(algorithm: Algorithm, cells: Cells, at: number, now: number, cost: number): void {
  const given = Math.min(cost, used(algorithm, cells, at, now));
  if (given <= 0) return;
  algorithm.refund(cells, at + COUNTS, now, given);
  if (cells[at]! > 0) cells[at] = 0;
}

/** Starts a new state with what a key had used under another quota, so that changing a limit frees nobody. */
export function carryOver(algorithm: Algorithm, cells: Cells, at: number, now: number, spent: number): void {
  if (spent > 0) algorithm.spend(cells, at + COUNTS, now, Math.min(spent, algorithm.capacity));
}

/** A copy to send or keep, whose size does not grow with the quota. */
export function shortCopy(algorithm: Algorithm, cells: Cells, at: number, now: number, cost = 0): number[] {
  const counts = algorithm.abridge?.(cells, at + COUNTS, now, Math.max(EXACT_TOKENS, cost));
  return counts ? [cells[at]!, ...counts] : Array.from(cells.slice(at, at + COUNTS + algorithm.width));
}
