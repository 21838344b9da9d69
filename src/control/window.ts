/** A gate's state at one instant. `busyMs` is its in-flight count summed over time. */
export interface Load {
  readonly inFlight: number;
  readonly queued: number;
  readonly busyMs: number;
}

/** Other users of a resource move all latencies together, which differences between neighbours cannot show. */
const LEAST_SPREAD = 0.4;

/**
 * Measures a gate over a stretch of time. Each completion is weighed by its route's usual latency, so
 * that a shift between quick and slow routes does not look like a queue.
 */
export class Window {
  startedAt = 0;
  successes = 0;
  failures = 0;
  /** The sum of the successes' usual latencies. */
  workMs = 0;
  /** Whether anything waited for the gate. */
  binding = false;
  #busyMsAtStart = 0;
  #latencyMs = 0;
  /** Variance is taken from differences between neighbours, so that a trend does not count as noise. */
  #variances = 0;
  #usualVariance = 0;
  #steps = 0;
  #lastExcessMs = 0;
  /** Completions to leave out, since they started under an earlier limit. */
  #stale = 0;
  #staleWorkMs = 0;

  restart(now: number, load: Load, stale: number): void {
    this.startedAt = now;
    this.#busyMsAtStart = load.busyMs;
    this.#stale = stale;
    this.successes = this.failures = this.workMs = this.#staleWorkMs = this.#latencyMs = this.#variances = 0;
    this.binding = false;
  }

  add(latencyMs: number, usualMs: number, succeeded: boolean): void {
    if (!succeeded) this.failures++;
    else if (this.#stale-- > 0) this.#staleWorkMs += usualMs;
    else {
      const excessMs = latencyMs - usualMs;
      if (this.successes++ > 0) {
        const variance = (excessMs - this.#lastExcessMs) ** 2 / 2;
        this.#variances += variance;
        this.#usualVariance += (variance - this.#usualVariance) / Math.min(++this.#steps, 32);
      }
      this.#lastExcessMs = excessMs;
      this.workMs += usualMs;
      this.#latencyMs += latencyMs;
    }
  }

  get meanLatencyMs(): number {
    return this.#latencyMs / Math.max(1, this.successes);
  }

  /** The relative standard error of `stretch`. */
  get error(): number {
    if (this.successes < 2 || this.#latencyMs === 0) return 1;
    // A few samples can be alike by chance, so earlier windows have a say.
    const variance = Math.max(this.#variances / (this.successes - 1), this.#usualVariance);
    const spread = Math.max(LEAST_SPREAD, Math.sqrt(variance) / this.meanLatencyMs);
    return (spread / Math.sqrt(this.successes)) * (1 + 4 / this.successes);
  }

  concurrency(now: number, load: Load): number {
    return now > this.startedAt ? (load.busyMs - this.#busyMsAtStart) / (now - this.startedAt) : load.inFlight;
  }

  /** Latency over usual latency. Work that is overdue raises it, even when nothing completes. */
  stretch(load: Load, usualMs: number): number {
    return Math.max(this.workMs > 0 ? this.#latencyMs / this.workMs : 0, this.leastStretch(load, usualMs));
  }

  /** What the stretch would be if everything in flight succeeded now. Time spent on failures counts against it. */
  leastStretch(load: Load, usualMs: number): number {
    const workMs = this.workMs + this.#staleWorkMs + Math.max(1, load.inFlight) * usualMs;
    return (load.busyMs - this.#busyMsAtStart) / workMs;
  }
}
