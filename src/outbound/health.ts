import type { Clock } from '../base/clock.ts';
import { rankOf } from '../base/priority.ts';
import type { Random } from '../base/random.ts';
import type { Refusal } from '../base/refusal.ts';
import type { ProtectionSettings } from '../policy/sections/outbound.ts';
import { Breaker } from './breaker.ts';
import type { Outcome } from './outcome.ts';
import { RetryBudget } from './retry-budget.ts';
import type { ProtectionSnapshot } from './snapshot.ts';
import { Throttle } from './throttle.ts';

const THROTTLED: Refusal = { reason: 'throttled', retryAfterMs: 1000 };

/** What the results of earlier calls say about making another. While all is well it never reads the clock. */
export class Health {
  private readonly clock: Clock;
  private readonly random: Random;
  private readonly load: { readonly inFlight: number };
  private readonly retries = new RetryBudget(0);
  private breaker: Breaker | undefined = undefined;
  private throttle: Throttle | undefined = undefined;

  constructor(clock: Clock, random: Random, load: { readonly inFlight: number }) {
    this.load = load;
    this.clock = clock;
    this.random = random;
  }

  configure({ breaker, throttle, retryShare }: ProtectionSettings): void {
    if (breaker) (this.breaker ??= new Breaker(breaker)).settings = breaker;
    else this.breaker = undefined;
    this.throttle = throttle ? (this.throttle ?? new Throttle(this.random)) : undefined;
    this.retries.share = retryShare;
  }

  /** A refusal, or else the breaker's pass, which is 0 without a breaker. */
  screen(rank: number, enforcing: boolean): Refusal | number {
    const { breaker, throttle } = this;
    if (this.isWell()) return breaker ? breaker.admit(rank, 0) : 0;
    const now = this.clock.now();
    const pass = breaker?.admit(rank, now);
    if (pass === 0) return { reason: 'breaker-open', retryAfterMs: Math.ceil(breaker!.waitMs(rank, now)) };
    const held = this.hold(rank, now);
    if (held) this.forget(pass ?? 0);
    // Probes come one at a time, which is throttle enough.
    else if (breaker?.closed !== false && throttle?.drops(rank, now, enforcing)) return THROTTLED;
    return held ?? pass ?? 0;
  }

  /** For a call that has waited since it was screened. */
  recheck(rank: number, pass: number): Refusal | undefined {
    if (this.isWell()) return undefined;
    const now = this.clock.now();
    if (this.breaker?.honours(pass) !== false) return this.hold(rank, now);
    return { reason: 'breaker-open', retryAfterMs: Math.ceil(this.breaker.waitMs(rank, now)) };
  }

  record(rank: number, pass: number, outcome: Outcome, retryAfterMs: number | undefined, startedAt: number): void {
    const { breaker, throttle } = this;
    if (outcome === 'abandoned') return this.forget(pass);
    const now = outcome === 'success' ? startedAt : this.clock.now();
    if (outcome === 'success') this.retries.earn();
    if (outcome === 'busy' || outcome === 'limited') {
      throttle?.refused(rank, outcome, retryAfterMs ?? 0, now, this.load.inFlight > 0);
    } else if (outcome === 'success') throttle?.accepted(rank, now);
    // A host that sheds on purpose may still be serving what matters, so it is left to the throttle.
    const shedding = outcome === 'limited' || (outcome === 'busy' && retryAfterMs !== undefined);
    breaker?.record(pass, outcome !== 'success' && !(shedding && throttle), now);
  }

  forget(pass: number): void {
    this.breaker?.forget(pass);
  }

  mayRetry(rank: number): boolean {
    const now = this.clock.now();
    const pointless = this.breaker?.closed === false || this.hold(rank, now) !== undefined;
    return pointless ? this.retries.deny() : this.retries.spend(now);
  }

  snapshot(): Pick<ProtectionSnapshot, 'breaker' | 'throttle' | 'retries'> {
    const { breaker, throttle, retries } = this;
    const now = this.clock.now();
    const rank = rankOf('normal');
    return {
      breaker: breaker && { state: breaker.state(now), opens: breaker.opens },
      throttle: throttle && { dropShare: throttle.dropShare(rank, now), holdMs: Math.ceil(throttle.holdMs(rank, now)) },
      retries: { granted: retries.granted, denied: retries.denied },
    };
  }

  private isWell(): boolean {
    return this.breaker?.closed !== false && this.throttle?.calm !== false;
  }

  private hold(rank: number, now: number): Refusal | undefined {
    const holdMs = this.throttle?.holdMs(rank, now);
    return holdMs ? { reason: 'throttled', retryAfterMs: Math.ceil(holdMs) } : undefined;
  }
}
