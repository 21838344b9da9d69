import type { Clock } from '../../base/clock.ts';
import type { Refusal } from '../../base/refusal.ts';
import { SharedLimiter } from '../../rate/shared-limiter.ts';
import { refusalOf, type Verdict } from '../../rate/verdict.ts';
import type { Charge } from './limit.ts';

/** What all claims have in common. It outlives reloads. */
export interface ClaimContext {
  readonly clock: Clock;
  shadowMode: boolean;
  /** Requests that wait for a leaky bucket, and the most that may. */
  waiting: number;
  maxWaiting: number;
}

const NO_HEADERS: readonly string[] = [];
const WARY_REQUESTS = 10_000;

/** One request's way through all of its limits. */
export class QuotaClaim {
  /** Set as soon as it is known. */
  refusal: Refusal | undefined;
  /** Set when a shared limit or a leaky bucket needs time. It never rejects. Read `refusal` again after it. */
  readonly wait: Promise<void> | undefined;
  readonly #charges: Charge[];
  readonly #context: ClaimContext;
  #ended = false;
  #stopWaiting: (() => void) | undefined;

  constructor(charges: Charge[], context: ClaimContext) {
    this.#charges = charges;
    this.#context = context;
    // A look on arrival only keeps doomed requests out of the queue, so a lone limit that refuses nobody skips it.
    const only = charges.length === 1 ? charges[0]!.limit : undefined;
    if (only?.early === false && only.tally.allowed > only.waryUntilAllowed) return;
    if (!this.#lookForRefusal()) this.wait = this.#spendEarly(0);
  }

  /** None, or RateLimit and RateLimit-Policy, each followed by its value. Read them after `commit`, or with a refusal. */
  get headers(): readonly string[] {
    if (this.#context.shadowMode) return NO_HEADERS;
    let state = '';
    let policy = '';
    for (const { limit, tier, verdict } of this.#charges) {
      if (verdict === undefined || verdict.unavailable || limit.rule.shadow || limit.rule.headers === false) continue;
      // What the other limits said no longer holds once a request is refused.
      if (this.refusal !== undefined && verdict.allowed) continue;
      state = state === '' ? tier.fields.state(verdict) : `${state}, ${tier.fields.state(verdict)}`;
      policy = policy === '' ? tier.fields.policy : `${policy}, ${tier.fields.policy}`;
    }
    return state === '' ? NO_HEADERS : ['RateLimit', state, 'RateLimit-Policy', policy];
  }

  /** Call it just before the handler starts. It spends the local quotas, all or none. */
  commit(): Refusal | undefined {
    if (this.refusal !== undefined || this.#ended) return this.refusal;
    // Others may have spent since this request arrived. One limit can be checked and spent in a single step.
    if (this.#charges.length > 1 && this.#lookForRefusal()) return this.refusal;
    for (const charge of this.#charges) {
      const { limit, tier, key, cost } = charge;
      if (limit.early && !limit.rule.shadow) continue;
      const verdict = tier.limiter.take(key, cost);
      if (verdict instanceof Promise) void verdict.then((late) => this.#record(charge, late));
      else this.#record(charge, verdict);
    }
    this.#ended = true;
    return this.refusal;
  }

  /** Call it when the request ends without a commit. In a cluster, the worker keeps its tokens for the retry. */
  release(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#stopWaiting?.();
    for (const charge of this.#charges) giveBack(charge);
  }

  /** Looks at every limit that is still unspent, so that the refusal has the longest of their retry times. */
  #lookForRefusal(): boolean {
    for (const charge of this.#charges) {
      if (charge.limit.rule.shadow || charge.verdict !== undefined) continue;
      const verdict = charge.tier.limiter.refusal(charge.key, charge.cost);
      if (verdict !== undefined) this.#record(charge, verdict);
    }
    if (this.refusal !== undefined) this.release();
    return this.refusal !== undefined;
  }

  /** One at a time, so that a caller who is over a small quota cannot drain a large one. */
  #spendEarly(from: number): Promise<void> | undefined {
    let waitMs = 0;
    for (let index = 0; index < this.#charges.length; index++) {
      const charge = this.#charges[index]!;
      if (!charge.limit.early || charge.limit.rule.shadow) continue;
      if (index >= from) {
        const verdict = charge.tier.limiter.take(charge.key, charge.cost);
        if (verdict instanceof Promise) return verdict.then((late) => this.#resume(index, late));
        this.#record(charge, verdict);
      }
      if (this.refusal !== undefined) return void this.release();
      waitMs = Math.max(waitMs, charge.verdict!.waitMs);
    }
    return waitMs > 0 && !this.#context.shadowMode ? this.#waitForTurn(waitMs) : undefined;
  }

  #resume(index: number, verdict: Verdict): Promise<void> | undefined {
    const charge = this.#charges[index]!;
    this.#record(charge, verdict);
    if (this.#ended && !this.#context.shadowMode) return void giveBack(charge);
    return this.refusal === undefined ? this.#spendEarly(index + 1) : void this.release();
  }

  #waitForTurn(waitMs: number): Promise<void> | undefined {
    const context = this.#context;
    if (context.waiting >= context.maxWaiting) {
      this.refusal = { reason: 'queue-full', retryAfterMs: waitMs };
      return void this.release();
    }
    context.waiting++;
    return new Promise((resolve) => {
      this.#stopWaiting = () => {
        this.#stopWaiting = undefined;
        cancel();
        context.waiting--;
        resolve();
      };
      const cancel = context.clock.after(waitMs, this.#stopWaiting);
    });
  }

  #record(charge: Charge, verdict: Verdict): void {
    const { rule, tally } = charge.limit;
    charge.verdict = verdict;
    if (!verdict.allowed) charge.limit.waryUntilAllowed = tally.allowed + WARY_REQUESTS;
    if (verdict.allowed) tally.allowed++;
    else if (rule.shadow || this.#context.shadowMode) tally.shadowRefused++;
    else tally.refused++;
    if (verdict.allowed || rule.shadow || verdict.retryAfterMs <= (this.refusal?.retryAfterMs ?? -1)) return;
    this.refusal = refusalOf(verdict, rule.name);
  }
}

/** Not through Redis, where small quotas are promised to be exact, and not a leaky bucket's turn, which is a time. */
function giveBack({ limit: { rule }, tier: { limiter }, key, cost, verdict }: Charge): void {
  const returnable = verdict?.allowed && !rule.shared && rule.algorithm !== 'leaky-bucket';
  if (returnable && limiter instanceof SharedLimiter) limiter.giveBack(key, cost);
}
