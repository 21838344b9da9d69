import type { Clock } from '../../base/clock.ts';
import type { Refusal } from '../../base/refusal.ts';
import type { Quota } from '../../rate/quota.ts';
import { refusalOf, type Verdict } from '../../rate/verdict.ts';
import type { Charge, Limit } from './limit.ts';

/** What all claims have in common. It outlives reloads. */
export interface ClaimContext {
  readonly clock: Clock;
  shadowMode: boolean;
  /** Requests that wait for a leaky bucket, and the most that may. */
  waiting: number;
  maxWaiting: number;
}

const NO_HEADERS: readonly string[] = [];
/** A client acts on the tightest, and refuses a head of more than a few kilobytes. */
const MOST_IN_HEADERS = 4;
const WARY_REQUESTS = 10_000;

/** One request's way through all of its limits. */
export class QuotaClaim {
  /** Set as soon as it is known. */
  refusal: Refusal | undefined;
  /** Set when a shared limit or a leaky bucket needs time. It never rejects. Read `refusal` again after it. */
  readonly wait: Promise<void> | undefined;
  /** Whether a limit counts by the answer, and so needs `answered`. */
  awaitsAnswer = false;
  readonly #charges: Charge[];
  readonly #context: ClaimContext;
  #ended = false;
  /** How it turned out: its answer was a failure or a success, or it never ran. */
  #outcome: 'failures' | 'successes' | 'none' | undefined;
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
    const charges = this.#charges;
    let state = '';
    let policy = '';
    for (const charge of charges.length > MOST_IN_HEADERS ? this.#tightest() : charges) {
      if (!this.#isShown(charge)) continue;
      const { fields } = charge.tier;
      state = state === '' ? fields.state(charge.verdict!) : `${state}, ${fields.state(charge.verdict!)}`;
      policy = policy === '' ? fields.policy : `${policy}, ${fields.policy}`;
    }
    return state === '' ? NO_HEADERS : ['RateLimit', state, 'RateLimit-Policy', policy];
  }

  /** The same as HTTP/1 lines. */
  get headerLines(): string {
    const only = this.#charges.length === 1 ? this.#charges[0]! : undefined;
    if (only && !this.#context.shadowMode && this.#isShown(only)) return only.tier.fields.lines(only.verdict!);
    const [, state, , policy] = this.headers;
    return state === undefined ? '' : `RateLimit: ${state}\r\nRateLimit-Policy: ${policy}\r\n`;
  }

  /** Gives back what the limits that do not count this outcome had reserved. With no answer, it stays spent. */
  answered(failed: boolean): void {
    this.#outcome ??= failed ? 'failures' : 'successes';
    for (const charge of this.#charges) this.#refundIfDue(charge);
  }

  /** Call it just before the handler starts. It spends the local quotas, all or none. */
  commit(): Refusal | undefined {
    if (this.refusal !== undefined || this.#ended) return this.refusal;
    // Others may have spent since this request arrived. One limit can be checked and spent in a single step.
    if (this.#charges.length > 1 && this.#lookForRefusal()) return this.refusal;
    for (let index = 0; index < this.#charges.length; index++) {
      const charge = this.#charges[index]!;
      const { limit, tier, key, cost } = charge;
      this.awaitsAnswer ||= limit.countsByAnswer;
      if (limit.early && !limit.rule.shadow) continue;
      const verdict = tier.limiter.take(key, cost);
      if ('then' in verdict) void verdict.then((late) => this.#record(charge, late));
      else this.#record(charge, verdict);
    }
    this.#ended = true;
    return this.refusal;
  }

  /** Call it when the request ends without a commit. */
  release(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#stopWaiting?.();
    // In shadow mode it runs all the same, but must count as it would if it had been refused.
    this.#outcome = 'none';
    for (const charge of this.#charges) this.#refundIfDue(charge);
  }

  #isShown({ limit, verdict }: Charge): boolean {
    if (verdict === undefined || verdict.unavailable || !limit.inHeaders) return false;
    // What the other limits said no longer holds once a request is refused.
    return this.refusal === undefined || !verdict.allowed;
  }

  #tightest(): Charge[] {
    return this.#charges
      .filter((charge) => this.#isShown(charge))
      .sort(({ verdict: a }, { verdict: b }) => b!.retryAfterMs - a!.retryAfterMs || a!.remaining - b!.remaining)
      .slice(0, MOST_IN_HEADERS);
  }

  #refundIfDue(charge: Charge): void {
    const outcome = this.#outcome;
    if (charge.refundUntil === 0 || outcome === undefined) return;
    const { count } = charge.limit.rule;
    if (outcome !== 'none' && (count === 'all' || count === outcome)) return;
    const { refundUntil } = charge;
    if (refundUntil === Infinity || this.#context.clock.now() < refundUntil)
      void charge.tier.limiter.refund(charge.key, charge.cost);
    charge.refundUntil = 0;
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
        if ('then' in verdict) return verdict.then((late) => this.#resume(index, late));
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
    if (this.#ended && !this.#context.shadowMode) return undefined;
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
    const { limit } = charge;
    charge.verdict = verdict;
    if (!verdict.allowed) return this.#recordRefusal(limit, verdict);
    limit.tally.allowed++;
    if (!limit.refunds) return;
    const forMs = countsForMs(charge.tier.quota, verdict);
    charge.refundUntil = forMs === Infinity ? forMs : this.#context.clock.now() + forMs;
    // A shared limit may answer after the request has ended.
    this.#refundIfDue(charge);
  }

  #recordRefusal(limit: Limit, verdict: Verdict): void {
    const { rule, tally } = limit;
    limit.waryUntilAllowed = tally.allowed + WARY_REQUESTS;
    if (rule.shadow || this.#context.shadowMode) tally.shadowRefused++;
    else tally.refused++;
    if (rule.shadow || verdict.retryAfterMs <= (this.refusal?.retryAfterMs ?? -1)) return;
    this.refusal = refusalOf(verdict, rule.name);
  }
}

/** A token that has come back by itself must not be given back too, or the refund would be of someone else's. */
function countsForMs({ algorithm, allow }: Quota, { resetMs }: Verdict): number {
  if (algorithm === 'fixed-window' || algorithm === 'calendar-window') return resetMs;
  return algorithm === 'sliding-log' || algorithm === 'sliding-counter' ? allow.windowMs : Infinity;
}
