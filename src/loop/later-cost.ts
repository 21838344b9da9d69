const HALF_LIFE_MS = 200;
/** A loop that idles this share of the time has no background work filling it. */
const CALM_IDLE_SHARE = 0.1;
/** A mean of fewer completions than this says little. */
const LEAST_COMPLETIONS = 4;
/** Neither witness sees all of a request's cost, so the mean is believed up to this many times theirs. */
const TOLERANCE = 2.5;
/** No background work blocks the loop for this long, twice in a row. */
const BLOCKED_MS = 100;
const GAPS_KEPT = 0.95;

/**
 * What a request costs the event loop after its handler has returned: busy time over completions. Unknown background work
 * inflates that mean, and admitting less would only inflate it more. So it is believed only as far as one of two
 * witnesses bears it out: its own value while the loop still idled, or the gaps between completions in one turn.
 */
export class LaterCost {
  ms = 0;
  /** The same, with any background work that is not known to be that. */
  meanMs = 0;
  /** The share of recent time in which the loop idled. */
  idleShare = 1;
  #busyMs = 0;
  #completions = 0;
  #calmMs = 0;
  #lastTurnMs = 0;

  #gaps = 0;
  #gapsMs = 0;
  /** The latest completion in this turn, and the gaps before it. */
  #completedAt: number | undefined = undefined;
  #turnGaps = 0;
  #turnGapsMs = 0;
  #longestGapMs = 0;

  /**
   * `turnWatched` says that `observe` will be called when this turn of the loop ends.
   * Returns the time since the last completion, if that was in this turn too.
   */
  complete(now: number, turnWatched: boolean): number | undefined {
    const gapMs = this.#completedAt === undefined ? undefined : now - this.#completedAt;
    this.#completions++;
    this.#completedAt = turnWatched ? now : undefined;
    if (gapMs === undefined) return undefined;
    this.#turnGaps++;
    this.#turnGapsMs += gapMs;
    this.#longestGapMs = Math.max(this.#longestGapMs, gapMs);
    return gapMs;
  }

  /** So many complete without `complete` being called. */
  countUnseen(count: number): void {
    this.#completions += count;
  }

  /** What ran since the last completion was not all the next one's work. */
  interrupt(): void {
    this.#completedAt = undefined;
  }

  /** `turnMs` is `busyMs` if that was spent in one go, else 0. `elapsedMs` includes known background work. */
  observe(busyMs: number, idleMs: number, turnMs: number, elapsedMs: number): void {
    const kept = 0.5 ** (elapsedMs / HALF_LIFE_MS);
    this.#busyMs += busyMs;
    const meanMs = (this.meanMs = this.#busyMs / Math.max(1, this.#completions));
    if (elapsedMs > 0) this.idleShare += (idleMs / elapsedMs - this.idleShare) * (1 - kept);
    if (this.#completions > LEAST_COMPLETIONS) {
      if (Math.min(turnMs, this.#lastTurnMs) > BLOCKED_MS) this.#calmMs = meanMs;
      else if (idleMs > 0 && this.idleShare > CALM_IDLE_SHARE) this.#calmMs += (meanMs - this.#calmMs) * (1 - kept);
    }
    this.#lastTurnMs = turnMs;
    this.#busyMs *= kept;
    this.#completions *= kept;
    this.#endTurn();
    this.ms = Math.min(meanMs, TOLERANCE * Math.max(this.#calmMs, this.#gapsMs / Math.max(1, this.#gaps)));
  }

  /** The longest gap is left out, since that is where any background work ran. */
  #endTurn(): void {
    if (this.#turnGaps > 1) {
      this.#gaps = this.#gaps * GAPS_KEPT + this.#turnGaps - 1;
      this.#gapsMs = this.#gapsMs * GAPS_KEPT + this.#turnGapsMs - this.#longestGapMs;
    }
    this.#completedAt = undefined;
    this.#turnGaps = this.#turnGapsMs = this.#longestGapMs = 0;
  }
}
