import { PRIORITIES } from '../base/priority.ts';
import type { BreakerSettings } from '../policy/sections/outbound.ts';

export type BreakerState = 'closed' | 'open' | 'half-open';

/** Probes go one at a time, and this many must succeed in a row. */
const PROBES_TO_CLOSE = 2;
const HALF_LIFE_MS = 2000;

/**
 * A circuit breaker. Each admitted call gets a pass, which it hands back with its result. Passes from before
 * the last change of state count for nothing, so that a straggler can neither close nor reopen it.
 */
export class Breaker {
  settings: BreakerSettings;
  opens = 0;
  #calls = 0;
  #failures = 0;
  #fadedAt = 0;
  #closed = true;
  #pass = 1;
  /** By class, when it may next probe. */
  readonly #openUntil = PRIORITIES.map(() => 0);
  /** The probe that is under way. One that never ends must not block the next for ever. */
  #probe: { readonly rank: number; readonly overdueAt: number } | undefined = undefined;
  #goodProbes = 0;

  constructor(settings: BreakerSettings) {
    this.settings = settings;
  }

  get closed(): boolean {
    return this.#closed;
  }

  state(now: number): BreakerState {
    if (this.#closed) return 'closed';
    return this.#probe || now >= this.#openUntil.at(-1)! ? 'half-open' : 'open';
  }

  /** Returns a pass, or 0 to refuse. */
  admit(rank: number, now: number): number {
    if (this.#closed) return this.#pass;
    if (this.waitMs(rank, now) > 0) return 0;
    this.#probe = { rank, overdueAt: now + this.settings.retryAfterMs };
    return this.#pass;
  }

  /** False if it has opened since `pass` was given. */
  honours(pass: number): boolean {
    return this.#closed || pass === this.#pass;
  }

  waitMs(rank: number, now: number): number {
    return this.#closed ? 0 : Math.max(now, this.#openUntil[rank]!, this.#probe?.overdueAt ?? now) - now;
  }

  record(pass: number, failed: boolean, now: number): void {
    if (pass !== this.#pass) return;
    if (!this.#closed) return this.#recordProbe(failed, now);
    if (now - this.#fadedAt >= HALF_LIFE_MS / 8) this.#fade(now);
    this.#calls++;
    if (!failed) return;
    this.#failures++;
    const { minCalls, openAtShare } = this.settings;
    // Half a call of slack, because faded successes never quite reach zero.
    if (this.#calls >= minCalls && this.#failures + 0.5 > this.#calls * openAtShare) this.#open(0, now);
  }

  /** Hands back a pass whose call told nothing, so that another may probe at once. */
  forget(pass: number): void {
    if (pass === this.#pass) this.#probe = undefined;
  }

  #recordProbe(failed: boolean, now: number): void {
    // An overloaded host fails its least important calls first, so a probe speaks only for its class and those below.
    if (failed) return this.#open(this.#probe?.rank ?? 0, now);
    this.#probe = undefined;
    if (++this.#goodProbes < PROBES_TO_CLOSE) return;
    this.#closed = true;
    this.#pass++;
    this.#calls = this.#failures = 0;
  }

  #open(fromRank: number, now: number): void {
    if (this.#closed) this.opens++;
    this.#closed = false;
    this.#probe = undefined;
    this.#pass++;
    this.#goodProbes = 0;
    this.#openUntil.fill(now + this.settings.retryAfterMs, fromRank);
  }

  /** Old calls fade with time, but never below `minCalls`, or a quiet host's breaker could not open. */
  #fade(now: number): void {
    const least = Math.min(1, this.settings.minCalls / this.#calls);
    const kept = Math.max(least, 0.5 ** ((now - this.#fadedAt) / HALF_LIFE_MS));
    this.#calls *= kept;
    this.#failures *= kept;
    this.#fadedAt = now;
  }
}
