import type { Clock } from '../base/clock.ts';

const MOST_UNANSWERED = 10_000;
/** A burst of any size is fine, as long as some of it ends this soon. */
const GRACE_MS = 30_000;
const SCOUT_GAP_MS = 1000;

/**
 * Bounds work that hangs while its callers wait for ever. A gate cannot see that, since it learns from work that
 * ends or is given up. Any call that ends clears the count, so the odd lost call never adds up to a refusal.
 */
export class HangWatch {
  readonly #clock: Clock;
  /** Calls started since one last ended. */
  #unanswered = 0;
  #graceEndsAt = Infinity;
  #nextScoutAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  started(): void {
    if (++this.#unanswered === MOST_UNANSWERED) this.#graceEndsAt = this.#clock.now() + GRACE_MS;
  }

  ended(): void {
    this.#unanswered = 0;
  }

  /** It lets an occasional call through, or a recovery would never show. */
  refuses(): boolean {
    if (this.#unanswered < MOST_UNANSWERED) return false;
    const now = this.#clock.now();
    if (now < this.#graceEndsAt) return false;
    if (now < this.#nextScoutAt) return true;
    this.#nextScoutAt = now + SCOUT_GAP_MS;
    return false;
  }
}
