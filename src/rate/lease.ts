// The tokens that an instance takes ahead of its requests.
import { COUNTS } from './key-state.ts';
import type { LedgerLimit, Standing } from './ledger.ts';

/** A lease holds the demand of this long. */
const LEASE_MS = 100;
/** A leaky bucket's leased turns all come at once, so its lease covers a shorter stretch of its pace. */
const LEAKY_LEASE_MS = 10;
/** A key is hot once this many requests come within `LEASE_MS`. */
const HOT_REQUESTS = 8;
/** Quotas up to this size are never leased, so they are exact. */
const SMALL_QUOTA = 100;
/** A hot key that runs dry waits this long before it asks again, so that it gets a batch and not one token. */
const DRY_MS = 25;

/** One key's tokens that are spent in the ledger, and not yet used here. */
export class Lease {
  readonly demand = new Demand();
  /** What the claim under way asks for. */
  wanted = 0;
  /** Granted here and not given back, which bounds what a refund may add. */
  granted = 0;
  dryUntil = 0;
  #tokens = 0;
  #size = 0;
  #expiresAt = 0;
  /** Leaky bucket: when the leased turns come. */
  #dueAt = 0;

  get runningLow(): boolean {
    return 2 * this.#tokens < this.#size;
  }

  held(now: number): number {
    return now < this.#expiresAt ? this.#tokens : 0;
  }

  /** Returns how long the work must wait for its turn. */
  use(now: number, cost: number): number {
    this.#tokens -= cost;
    this.granted += cost;
    return cost > 0 ? Math.max(0, this.#dueAt - now) : 0;
  }

  /** Keeps what is given back, for the key's next request, if there is room. */
  keep(now: number, cost: number): boolean {
    const kept = cost <= this.granted && now < this.#expiresAt && this.#tokens + cost <= 2 * this.#size;
    this.granted = Math.max(0, this.granted - cost);
    if (kept) this.#tokens += cost;
    return kept;
  }

  end(): void {
    this.#expiresAt = 0;
  }

  /** Sets `wanted`, for a claim that also covers `waitingCost`. */
  plan(limit: LedgerLimit, now: number, waitingCost: number, remaining: number): void {
    this.#size = Math.min(this.demand.beyond(waitingCost), largestLease(limit, remaining));
    this.wanted = Math.max(0, this.#size - this.held(now));
  }

  /** Repeats what the ledger did with `wanted`. */
  topUp({ algorithm, quota }: LedgerLimit, { state, now: ledgerNow }: Standing, now: number): void {
    const granted = Math.min(this.wanted, algorithm.remaining(state, COUNTS, ledgerNow));
    if (granted < this.wanted) this.dryUntil = now + Math.min(DRY_MS, Math.floor(algorithm.memoryMs / 4));
    if (granted <= 0) return;
    this.#tokens = this.held(now) + granted;
    this.#dueAt = now + algorithm.spend(state, COUNTS, ledgerNow, granted);
    // A calendar period's tokens are not for the next.
    const lastsMs = algorithm.onWallClock ? algorithm.refillMs(state, COUNTS, ledgerNow, 1) : quota.allow.windowMs;
    this.#expiresAt = this.#dueAt + lastsMs;
  }
}

export function isLeased({ quota }: LedgerLimit): boolean {
  return quota.allow.count > SMALL_QUOTA;
}

/** What one key's requests have cost lately. */
class Demand {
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
function largestLease({ algorithm, quota }: LedgerLimit, remaining: number): number {
  const { count, windowMs } = quota.allow;
  const fair =
    quota.algorithm === 'leaky-bucket'
      ? (count * LEAKY_LEASE_MS) / windowMs
      : Math.max((count * LEASE_MS) / windowMs, Math.min(count / 100, remaining / 16));
  return Math.floor(Math.min(fair, algorithm.capacity / 4));
}
