import type { Clock } from '../base/clock.ts';
import { blockedMs, decide, EXACT_TOKENS, shortCopy } from './key-state.ts';
import { isLeased, Lease } from './lease.ts';
import type { Claim, Ledger, LedgerLimit, Standing } from './ledger.ts';
import type { LimiterSettings, LocalLimiter } from './limiter.ts';
import { BLOCK, BLOCK_FOR, type Parts, REFUND, settle } from './parts.ts';
import type { Verdict } from './verdict.ts';

/** How long a refusal is repeated without asking. Only a reset or a refund by another process can make it wrong. */
const TRUST_MS = 1000;

export interface SharedContext {
  readonly limit: LedgerLimit;
  readonly ledger: Ledger;
  readonly clock: Pick<Clock, 'now'>;
  readonly share: Pick<LocalLimiter, 'refund' | 'block'>;
  settings: LimiterSettings;
  /** The answer while the ledger is out of reach, for a key of which nothing is known. */
  fallBack(key: string, cost: number): Verdict;
}

/** A cost that is wanted once, or an action. */
interface Waiter {
  readonly amount: number;
  readonly kind: typeof TAKE | typeof REFUND | typeof BLOCK;
  readonly resolve: (verdict: Verdict) => void;
}

const TAKE = 1;
const NOBODY: readonly Waiter[] = [];

/** What this process knows and holds of one key of a shared limit. It has one claim under way at most. */
export class SharedKey implements Claim {
  readonly limit: LedgerLimit;
  readonly key: string;
  /** As of the last answer. Others can only have spent more since, unless they gave some back. */
  known: Standing | undefined;
  knownAt = 0;
  readonly #context: SharedContext;
  /** Most keys are seen once, so it is made at the second request. */
  #lease: Lease | undefined;
  #waiting: Waiter[] | undefined;
  #sent = NOBODY;
  #sentBlockForMs = 0;
  #claiming = false;
  /** Refunds and blocks that are unanswered. What comes after them must not overtake them. */
  #actions = 0;
  #remaining = 0;
  #resetMs = 0;
  /** The least cost that the last answer refused, or 0. */
  #refusedCost = 0;

  constructor(context: SharedContext, key: string) {
    this.limit = context.limit;
    this.key = key;
    this.#context = context;
  }

  /** Whether the last answer still leaves it with nothing. */
  isSpent(now: number): boolean {
    return this.#remaining === 0 && now < this.knownAt + this.#resetMs;
  }

  take(now: number, cost: number): Verdict | Promise<Verdict> {
    if (this.#lease === undefined && (this.known || this.#claiming) && isLeased(this.limit)) this.#lease = new Lease();
    this.#lease?.demand.note(now, cost);
    const atOnce = this.#fromLease(now, cost) ?? this.refusal(now, cost);
    if (atOnce !== undefined) return atOnce;
    if (!this.#context.ledger.reachable) return this.#fallBack(now, cost);
    return new Promise((resolve) => this.#wait({ amount: cost, kind: TAKE, resolve }));
  }

  refusal(now: number, cost: number): Verdict | undefined {
    const { known } = this;
    const { algorithm } = this.limit;
    const ageMs = now - this.knownAt;
    const needed = cost || 1;
    if (known === undefined || needed <= this.#remaining || ageMs > TRUST_MS || this.#actions > 0) return undefined;
    if (needed <= this.#held(now) || (cost > EXACT_TOKENS && algorithm.abridge)) return undefined;
    const verdict = decide(algorithm, known.state, 0, known.now + ageMs, cost, false);
    if (blockedMs(known.state, 0, known.now + ageMs) > 0) return verdict;
    const { blockForMs, refundable } = this.#context.settings;
    // This refusal would begin a lock-out, which the ledger must hear of.
    if (blockForMs && cost > 0) return undefined;
    const dryMs = (this.#lease?.dryUntil ?? 0) - now;
    if (dryMs > verdict.retryAfterMs)
      return { ...verdict, allowed: false, remaining: 0, retryAfterMs: dryMs, resetMs: dryMs };
    // While anything remains others may have spent it, and the retry time would be too early.
    const stillRefused = cost >= this.#refusedCost && verdict.remaining < this.#refusedCost;
    return (verdict.remaining === 0 || stillRefused) && (!refundable || dryMs > 0) ? verdict : undefined;
  }

  refund(now: number, cost: number): void | Promise<void> {
    if (!this.#lease?.keep(now, cost)) return this.#act(now, cost, REFUND);
  }

  block(now: number, forMs: number): void | Promise<void> {
    this.#lease?.end();
    return this.#act(now, forMs, BLOCK);
  }

  seal(): Parts {
    const blockForMs = (this.#sentBlockForMs = this.#context.settings.blockForMs ?? 0);
    const parts = blockForMs > 0 ? [blockForMs, BLOCK_FOR] : [];
    let waitingCost = 0;
    this.#sent = this.#waiting ?? NOBODY;
    this.#waiting = undefined;
    for (const { amount, kind } of this.#sent) {
      if (kind === TAKE && (amount === 0 || amount > this.limit.algorithm.capacity)) continue;
      if (kind === TAKE) waitingCost += amount;
      if (kind === TAKE && parts.at(-1)! > 0 && parts.at(-2) === amount) parts[parts.length - 1]!++;
      else if (kind === REFUND && parts.at(-1) === REFUND) parts[parts.length - 2]! += amount;
      else parts.push(amount, kind);
    }
    const lease = this.#lease;
    lease?.plan(this.limit, Math.floor(this.#context.clock.now()), waitingCost, this.#remaining);
    if (!lease?.wanted) return parts;
    // A lease that falls short is nobody's refusal.
    if (blockForMs > 0) parts.push(0, BLOCK_FOR);
    parts.push(1, lease.wanted);
    return parts;
  }

  answer(standing: Standing | undefined): void {
    const now = Math.floor(this.#context.clock.now());
    const sent = this.#sent;
    const late = this.#waiting ?? NOBODY;
    this.#sent = NOBODY;
    this.#waiting = undefined;
    this.#claiming = false;
    this.#actions = 0;
    if (standing === undefined) {
      for (const { amount, kind, resolve } of [...sent, ...late]) {
        if (kind !== TAKE) this.#actAlone(now, amount, kind);
        resolve(kind === TAKE ? this.#fallBack(now, amount) : undefined!);
      }
      return;
    }
    this.#settle(standing, sent, now);
    for (const waiter of late) {
      const { amount, kind } = waiter;
      const atOnce = kind === TAKE ? (this.#fromLease(now, amount) ?? this.refusal(now, amount)) : undefined;
      if (atOnce === undefined) this.#wait(waiter);
      else waiter.resolve(atOnce);
    }
  }

  /** Repeats, waiter by waiter, what the ledger did with the claim's parts. */
  #settle(standing: Standing, sent: readonly Waiter[], now: number): void {
    const { algorithm } = this.limit;
    const lease = this.#lease;
    const { state } = standing;
    const held = this.#held(now);
    this.#refusedCost = 0;
    for (const { amount, kind, resolve } of sent) {
      if (kind !== TAKE) {
        settle(algorithm, state, 0, standing.now, [amount, kind]);
        resolve(undefined!);
        continue;
      }
      const verdict = decide(algorithm, state, 0, standing.now, amount, true, this.#sentBlockForMs);
      if (!verdict.allowed) this.#refusedCost = Math.min(this.#refusedCost || Infinity, amount || 1);
      else if (lease) lease.granted += amount;
      resolve(held > 0 && verdict.allowed ? { ...verdict, remaining: verdict.remaining + held } : verdict);
    }
    if (blockedMs(state, 0, standing.now) > 0) lease?.end();
    else lease?.topUp(this.limit, standing, now);
    this.#remember(standing, now);
  }

  #remember(standing: Standing, now: number): void {
    const { algorithm } = this.limit;
    const after = decide(algorithm, standing.state, 0, standing.now, 0, false);
    const state = algorithm.abridge ? shortCopy(algorithm, standing.state, 0, standing.now) : standing.state;
    this.known = { state, now: standing.now, origin: standing.origin };
    this.knownAt = now;
    this.#remaining = after.remaining;
    this.#resetMs = after.resetMs;
  }

  #knownBy(now: number): Standing | undefined {
    return this.known && { ...this.known, now: this.known.now + now - this.knownAt };
  }

  /** Under a local share, a key also gets no more than it was last known to have. */
  #fallBack(now: number, cost: number): Verdict {
    const context = this.#context;
    const { whenDown = 'local', blockForMs } = context.settings;
    const known = whenDown === 'local' ? this.#knownBy(now) : undefined;
    context.ledger.fallbacks++;
    if (known === undefined) return context.fallBack(this.key, cost);
    const { algorithm } = this.limit;
    const fits = decide(algorithm, known.state, 0, known.now, cost, false).allowed;
    const ofShare = fits ? context.fallBack(this.key, cost) : undefined;
    if (ofShare?.allowed === false) return ofShare;
    const verdict = decide(algorithm, known.state, 0, known.now, cost, true, blockForMs);
    this.#remember(known, now);
    return ofShare ? { ...ofShare, remaining: Math.min(ofShare.remaining, verdict.remaining) } : verdict;
  }

  #act(now: number, amount: number, kind: typeof REFUND | typeof BLOCK): void | Promise<void> {
    if (!this.#context.ledger.reachable) return this.#actAlone(now, amount, kind);
    return new Promise<void>((resolve) => this.#wait({ amount, kind, resolve: resolve as () => void }));
  }

  #actAlone(now: number, amount: number, kind: typeof REFUND | typeof BLOCK): void {
    this.#context.share[kind === REFUND ? 'refund' : 'block'](this.key, amount);
    const known = this.#knownBy(now);
    if (known === undefined) return;
    settle(this.limit.algorithm, known.state, 0, known.now, [amount, kind]);
    this.#remember(known, now);
  }

  #fromLease(now: number, cost: number): Verdict | undefined {
    const lease = this.#lease;
    if (lease === undefined || (cost || 1) > lease.held(now) || this.#actions > 0) return undefined;
    const waitMs = lease.use(now, cost);
    if (lease.runningLow && this.#remaining > 0 && !this.#claiming && this.#context.ledger.reachable) this.#claim();
    const resetMs = Math.max(0, this.#resetMs - (now - this.knownAt));
    const remaining = this.#remaining + lease.held(now);
    return { allowed: true, remaining, retryAfterMs: 0, resetMs, waitMs, unavailable: false };
  }

  #held(now: number): number {
    return this.#lease?.held(now) ?? 0;
  }

  #wait(waiter: Waiter): void {
    if (waiter.kind !== TAKE) this.#actions++;
    if (this.#waiting === undefined) this.#waiting = [waiter];
    else this.#waiting.push(waiter);
    if (!this.#claiming) this.#claim();
  }

  #claim(): void {
    this.#claiming = true;
    this.#context.ledger.claim(this);
  }
}
