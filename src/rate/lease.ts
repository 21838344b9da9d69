// How many tokens an instance takes ahead of its requests.
import type { LedgerLimit } from './ledger.ts';

/** A lease holds the demand of this long. */
const LEASE_MS = 100;
/** A leaky bucket's leased turns all come at once, so its lease covers a shorter stretch of its pace. */
const LEAKY_LEASE_MS = 10;
/** A key is hot once this many requests come within `LEASE_MS`. */
const HOT_REQUESTS = 8;
/** Quotas up to this size are never leased, so they are exact. */
const SMALL_QUOTA = 100;

/** What one key's requests have cost lately. */
export class Demand {
  #periodEndsAt = 0;
  #requests = 0;
  #cost = 0;
  #lastCost = 0;

  note(now: number, cost: number): void {
    if (now >= this.#periodEndsAt) {
      const stillHot = this.#requests >= HOT_REQUESTS && now < this.#periodEndsAt + LEASE_MS;
      this.#lastCost = stillHot ? this.#cost : 0;
      this.#requests = this.#cost = 0;
      this.#periodEndsAt = now + LEASE_MS;
    }
    this.#requests++;
    this.#cost += cost;
  }

  /** What is worth leasing besides `waitingCost`. One burst of waiters is no sign of more to come. */
  beyond(waitingCost: number): number {
    return Math.max(this.#lastCost, this.#requests >= HOT_REQUESTS ? this.#cost - waitingCost : 0);
  }
}

/**
 * Never much that others may need: what the quota refills in a lease's time, or else a hundredth of it, tapering to
 * nothing as it runs out.
 */
export function largestLease({ algorithm, quota }: LedgerLimit, remaining: number): number {
  const { count, windowMs } = quota.allow;
  if (count <= SMALL_QUOTA) return 0;
  const fair =
    quota.algorithm === 'leaky-bucket'
      ? (count * LEAKY_LEASE_MS) / windowMs
      : Math.max((count * LEASE_MS) / windowMs, Math.min(count / 100, remaining / 16));
  return Math.floor(Math.min(fair, algorithm.capacity / 4));
}
