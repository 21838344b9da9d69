import type { Sample } from './verdicts.ts';

/** A resource at one instant. */
export interface Load {
  readonly inFlight: number;
  /** In-flight summed over time. */
  readonly busyMs: number;
  /** Work that the limit, or the resource's own size, is holding back. */
  readonly waiting: number;
}

/** Other users of a resource move all latencies together, which differences between neighbours cannot show. */
const LEAST_SPREAD = 0.3;

/**
 * Measures a resource over a stretch of time. Each completion is set against its own baseline, so that a shift
 * between quick and slow routes does not look like a queue.
 */
export class SampleWindow {
  startedAt = 0;
  successes = 0;
  failures = 0;
  /** The sums of the successes' latencies and of their baselines. */
  latencyMs = 0;
  workMs = 0;
  /** Whether anything waited. */
  binding = false;
  #busyMsAtStart = 0;
  /** From differences between neighbours, so that a trend does not count as noise. */
  #variances = 0;
  #lastExcessMs = 0;
  /** Completions still to leave out, since they started under an earlier limit, and the work of those left out. */
  #stale = 0;
  #staleWorkMs = 0;

  restart(now: number, load: Load, stale: number): void {
    this.startedAt = now;
    this.#busyMsAtStart = load.busyMs;
    this.#stale = stale;
    this.successes = this.failures = this.workMs = this.latencyMs = this.#staleWorkMs = this.#variances = 0;
    this.binding = false;
  }

  add(latencyMs: number, baselineMs: number, succeeded: boolean): void {
    if (!succeeded) this.failures++;
    else if (this.#stale-- > 0) this.#staleWorkMs += baselineMs;
    else {
      const excessMs = latencyMs - baselineMs;
      if (this.successes++ > 0) this.#variances += (excessMs - this.#lastExcessMs) ** 2 / 2;
      this.#lastExcessMs = excessMs;
      this.workMs += baselineMs;
      this.latencyMs += latencyMs;
    }
  }

  get meanLatencyMs(): number {
    return this.latencyMs / Math.max(1, this.successes);
  }

  /** The relative standard error of the mean latency. A few samples can be alike by chance, so they count for less. */
  get error(): number {
    if (this.successes < 2 || this.latencyMs === 0) return 1;
    const spread = Math.sqrt(this.#variances / (this.successes - 1)) / this.meanLatencyMs;
    return (Math.max(LEAST_SPREAD, spread) / Math.sqrt(this.successes)) * (1 + 4 / this.successes);
  }

  /** For a level load, where latency gives the throughput more precisely than a count does. */
  sample(now: number, load: Load, baselineMs: number): Sample {
    const stretch = Math.max(this.workMs > 0 ? this.latencyMs / this.workMs : 0, this.leastStretch(load, baselineMs));
    return this.#sampleWith(now, load, stretch);
  }

  /** For a backlog that grew or drained, whose latencies belong to other times. This is Little's law. */
  sampleByCount(now: number, load: Load): Sample {
    return this.#sampleWith(now, load, (load.busyMs - this.#busyMsAtStart) / this.workMs);
  }

  /** What the stretch would be if everything in flight succeeded now. Time spent on failures counts against it. */
  leastStretch(load: Load, baselineMs: number): number {
    const workMs = this.workMs + this.#staleWorkMs + Math.max(1, load.inFlight) * baselineMs;
    return (load.busyMs - this.#busyMsAtStart) / workMs;
  }

  concurrency(now: number, load: Load): number {
    return now > this.startedAt ? (load.busyMs - this.#busyMsAtStart) / (now - this.startedAt) : load.inFlight;
  }

  #sampleWith(now: number, load: Load, stretch: number): Sample {
    const concurrency = this.concurrency(now, load);
    return { concurrency, stretch, throughput: concurrency / stretch, error: this.error, binding: this.binding };
  }
}
