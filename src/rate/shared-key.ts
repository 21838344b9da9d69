import type { Clock } from '../base/clock.ts';
import { Demand, largestLease } from './lease.ts';
import type { Claim, Ledger, LedgerLimit, Parts, Standing } from './ledger.ts';
import { decide, type Verdict } from './verdict.ts';

/** A hot key that runs dry waits this long before it asks again, so that it gets a batch and not one token. */
const DRY_MS = 25;
/** How long a refusal is repeated without asking. Only a reset by another process can make it wrong. */
const TRUST_MS = 1000;
/** How long a small quota's token is kept for the retry of a request that gave it back. */
const GIVEN_BACK_MS = 10_000;

export interface SharedContext {
  readonly limit: LedgerLimit;
  readonly ledger: Ledger;
  readonly clock: Pick<Clock, 'now'>;
  /** The answer while the ledger is out of reach. */
  fallBack(key: string, cost: number): Verdict;
}

interface Waiter {
  readonly cost: number;
  readonly resolve: (verdict: Verdict) => void;
}

const NOBODY: readonly Waiter[] = [];

/** What this process knows and holds of one key of a shared limit. It has one claim under way at most. */
export class SharedKey implements Claim {
  readonly limit: LedgerLimit;
  readonly key: string;
  readonly #context: SharedContext;
  readonly #demand = new Demand();
  #waiting: Waiter[] | undefined;
  #sent = NOBODY;
  #claiming = false;
  #leaseWanted = 0;
  /** Spent in the ledger, and not yet used here. */
  #tokens = 0;
  #tokensExpireAt = 0;
  /** Leaky bucket: when the leased turns come. */
  #tokensDueAt = 0;
  #leaseSize = 0;
  /** As of the last answer. Others can only have spent more since. */
  #standing: Standing | undefined;
  #seenAt = 0;
  #remaining = 0;
  #resetMs = 0;
  /** The least cost that the last answer refused. */
  #refusedCost = Infinity;
  #dryUntil = 0;

  constructor(context: SharedContext, key: string) {
    this.limit = context.limit;
    this.key = key;
    this.#context = context;
  }

  take(now: number, cost: number): Verdict | Promise<Verdict> {
    this.#demand.note(now, cost);
    const known = this.#fromLease(now, cost) ?? this.refusal(now, cost);
    if (known !== undefined) return known;
    if (!this.#context.ledger.reachable) return this.#context.fallBack(this.key, cost);
    return new Promise((resolve) => this.#wait({ cost, resolve }));
  }

  refusal(now: number, cost: number): Verdict | undefined {
    const standing = this.#standing;
    const ageMs = now - this.#seenAt;
    if (standing === undefined || cost <= this.#remaining || ageMs > TRUST_MS) return undefined;
    if (cost <= this.#held(now)) return undefined;
    const verdict = decide(this.limit.algorithm, standing.state, 0, standing.now + ageMs, cost, false);
    const dryMs = this.#dryUntil - now;
    if (dryMs > verdict.retryAfterMs)
      return { ...verdict, allowed: false, remaining: 0, retryAfterMs: dryMs, resetMs: dryMs };
    // While anything remains others may have spent it, and the retry time would be too early.
    const stillRefused = cost >= this.#refusedCost && verdict.remaining < this.#refusedCost;
    return verdict.remaining === 0 || stillRefused ? verdict : undefined;
  }

  /** Keeps tokens that a request took and did not use, for this process's next request. */
  giveBack(now: number, cost: number): void {
    this.#tokens = this.#held(now) + cost;
    this.#tokensExpireAt = Math.max(
      this.#tokensExpireAt,
      now + Math.min(GIVEN_BACK_MS, this.limit.quota.allow.windowMs),
    );
  }

  seal(): Parts {
    const parts: number[] = [];
    let waitingCost = 0;
    this.#sent = this.#waiting ?? NOBODY;
    this.#waiting = undefined;
    for (const { cost } of this.#sent) {
      waitingCost += cost;
      if (parts.at(-2) === cost) parts[parts.length - 1]!++;
      else if (cost > 0) parts.push(cost, 1);
    }
    this.#leaseSize = Math.min(this.#demand.beyond(waitingCost), largestLease(this.limit, this.#remaining));
    this.#leaseWanted = Math.max(0, this.#leaseSize - this.#held(Math.floor(this.#context.clock.now())));
    if (this.#leaseWanted > 0) parts.push(1, this.#leaseWanted);
    return parts;
  }

  answer(standing: Standing | undefined): void {
    const now = Math.floor(this.#context.clock.now());
    const sent = this.#sent;
    const late = this.#waiting ?? NOBODY;
    this.#sent = NOBODY;
    this.#waiting = undefined;
    this.#claiming = false;
    if (standing === undefined) {
      for (const { cost, resolve } of [...sent, ...late]) resolve(this.#context.fallBack(this.key, cost));
      return;
    }
    this.#settle(standing, sent, now);
    for (const waiter of late) {
      const known = this.#fromLease(now, waiter.cost) ?? this.refusal(now, waiter.cost);
      if (known === undefined) this.#wait(waiter);
      else waiter.resolve(known);
    }
  }

  /** Repeats, waiter by waiter, what the ledger did with the claim's parts. */
  #settle(standing: Standing, sent: readonly Waiter[], now: number): void {
    const { algorithm, quota } = this.limit;
    const held = this.#held(now);
    this.#refusedCost = Infinity;
    for (const { cost, resolve } of sent) {
      const verdict = decide(algorithm, standing.state, 0, standing.now, cost, true);
      if (!verdict.allowed) this.#refusedCost = Math.min(this.#refusedCost, cost);
      resolve(held > 0 && verdict.allowed ? { ...verdict, remaining: verdict.remaining + held } : verdict);
    }
    if (this.#leaseWanted > 0) {
      const granted = Math.min(this.#leaseWanted, algorithm.remaining(standing.state, 0, standing.now));
      this.#tokens = held + granted;
      if (granted > 0) {
        this.#tokensDueAt = now + algorithm.spend(standing.state, 0, standing.now, granted);
        this.#tokensExpireAt = this.#tokensDueAt + quota.allow.windowMs;
      }
      if (granted < this.#leaseWanted) this.#dryUntil = now + Math.min(DRY_MS, Math.floor(algorithm.memoryMs / 4));
    }
    const after = decide(algorithm, standing.state, 0, standing.now, 0, false);
    this.#standing = standing;
    this.#seenAt = now;
    this.#remaining = after.remaining;
    this.#resetMs = after.resetMs;
  }

  #fromLease(now: number, cost: number): Verdict | undefined {
    if (cost === 0 || cost > this.#held(now)) return undefined;
    this.#tokens -= cost;
    const runningLow = 2 * this.#tokens < this.#leaseSize && this.#remaining > 0;
    if (runningLow && !this.#claiming && this.#context.ledger.reachable) this.#claim();
    const resetMs = Math.max(0, this.#resetMs - (now - this.#seenAt));
    const remaining = this.#remaining + this.#tokens;
    const waitMs = Math.max(0, this.#tokensDueAt - now);
    return { allowed: true, remaining, retryAfterMs: 0, resetMs, waitMs, unavailable: false };
  }

  #held(now: number): number {
    return now < this.#tokensExpireAt ? this.#tokens : 0;
  }

  #wait(waiter: Waiter): void {
    if (this.#waiting === undefined) this.#waiting = [waiter];
    else this.#waiting.push(waiter);
    if (!this.#claiming) this.#claim();
  }

  #claim(): void {
    this.#claiming = true;
    this.#context.ledger.claim(this);
  }
}
