import { PRIORITIES } from '../base/priority.ts';
import type { Random } from '../base/random.ts';

/** Calls sent for each that the host accepts. The excess is how a recovery gets noticed. */
const OVERSHOOT = 1.4;
/** Recent calls that go whatever the host said, so that a few refusals throttle nothing. */
const ALLOWANCE = 5;
const HALF_LIFE_MS = 700;
/** Throttling ends once the host has refused nothing for this long. */
const MEMORY_MS = 2000;
const LONGEST_HOLD_MS = 60_000;

/**
 * Client-side throttling: while a host refuses calls, it is sent only a little more than it accepts, and
 * that much goes to the most important classes first.
 *
 * A call counts as demand when its fate is known, not when it starts, or calls in flight would read as refused.
 */
export class Throttle {
  /** While this is true, there is no need to ask, or to read the clock for it. */
  calm = true;
  readonly #random: Random;
  readonly #demand = PRIORITIES.map(() => 0);
  readonly #servedAt = PRIORITIES.map(() => -Infinity);
  #accepted = 0;
  #fadedAt = 0;
  /** Nothing is throttled or held from this time on. */
  #calmAt = -Infinity;
  #refusedAt = -Infinity;
  /** By class, when the Retry-After of a 503 and of a 429 ends. */
  readonly #busyUntil = PRIORITIES.map(() => -Infinity);
  readonly #limitedUntil = PRIORITIES.map(() => -Infinity);

  constructor(random: Random) {
    this.#random = random;
  }

  /** What is left of the Retry-After that binds this class. */
  holdMs(rank: number, now: number): number {
    this.calm = now >= this.#calmAt;
    return Math.max(0, this.#busyUntil[rank]! - now, this.#limitedUntil[rank]! - now);
  }

  /** Draws whether to refuse a call. One that is sent all the same, as in shadow mode, counts when it is answered. */
  drops(rank: number, now: number, enforcing = true): boolean {
    if (this.calm || this.#random() >= this.dropShare(rank, now)) return false;
    if (enforcing) this.#count(rank, now);
    return true;
  }

  dropShare(rank: number, now: number): number {
    if (now - this.#refusedAt >= MEMORY_MS) return 0;
    this.#fade(now);
    let room = OVERSHOOT * this.#accepted + ALLOWANCE;
    for (let above = 0; above < rank; above++) room -= this.#demand[above]!;
    if (room <= 0) return 1;
    return Math.max(0, 1 - room / this.#demand[rank]!);
  }

  accepted(rank: number, now: number): void {
    this.#count(rank, now);
    this.#accepted++;
    this.#servedAt[rank] = now;
    if (!this.calm) this.#busyUntil.fill(-Infinity, 0, rank + 1);
  }

  /**
   * A Retry-After binds the class that got it and those below: the host may well serve the ones above.
   * An overloaded host refuses some calls of a class while it works on others, and a pause would only idle it.
   * So that of a 503 does not start while the class is being served, and ends once it is.
   */
  refused(rank: number, outcome: 'busy' | 'limited', retryAfterMs: number, now: number, othersRunning = false): void {
    this.#count(rank, now);
    this.calm = false;
    this.#refusedAt = now;
    const partial = outcome === 'busy' && othersRunning && now - this.#servedAt[rank]! < MEMORY_MS;
    const until = partial ? now : now + Math.min(retryAfterMs, LONGEST_HOLD_MS);
    const holds = outcome === 'busy' ? this.#busyUntil : this.#limitedUntil;
    for (let below = rank; below < holds.length; below++) holds[below] = Math.max(holds[below]!, until);
    this.#calmAt = Math.max(this.#calmAt, until, now + MEMORY_MS);
  }

  #count(rank: number, now: number): void {
    this.#fade(now);
    this.#demand[rank]!++;
  }

  #fade(now: number): void {
    if (now - this.#fadedAt < HALF_LIFE_MS / 16) return;
    const kept = 0.5 ** ((now - this.#fadedAt) / HALF_LIFE_MS);
    this.#accepted *= kept;
    for (let rank = 0; rank < this.#demand.length; rank++) this.#demand[rank]! *= kept;
    this.#fadedAt = now;
  }
}
