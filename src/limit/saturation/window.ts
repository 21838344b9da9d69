import { P } from '../../base/p.ts';
import type { Sample } from './verdicts.ts';

/** A resource at one instant. */
export interface Load {
  readonly inFlight: number;
  /** In-flight summed over time. */
  readonly busyMs: number;
  /** Work that the limit, or the resource's own size, is holding back. */
  readonly waiting: number;
  /** The most that can ever be in flight. */
  readonly size: number;
}

/** Other users of a resource move all latencies together, which differences between neighbours cannot show. */
const LEAST_SPREAD = 0.3;

/**
 * Measures a resource over a stretch of time. Each success counts as its own baseline's worth of work, so that a shift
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
  #squaresMs = 0;
  /** From differences between neighbours, so that a trend does not count as noise. */
  #variances = 0;
  #lastExcessMs = 0;

  restart(now: number, load: Load): void {
    this.startedAt = now;
    this.#busyMsAtStart = load.busyMs;
    this.successes = this.failures = this.workMs = this.latencyMs = this.#variances = this.#squaresMs = 0;
    this.binding = false;
  }

  add(latencyMs: number, baselineMs: number, succeeded: boolean): void {
    if (!succeeded) return void this.failures++;
    const excessMs = latencyMs - baselineMs;
    if (this.successes++ > 0) this.#variances += (excessMs - this.#lastExcessMs) ** 2 / 2;
    this.#lastExcessMs = excessMs;
    this.workMs += baselineMs;
    this.latencyMs += latencyMs;
    this.#squaresMs += latencyMs * latencyMs;
  }

  get meanLatencyMs(): number {
    return this.latencyMs / Math.max(1, this.successes);
  }

  /** The mean latency of what is in flight at any instant, which quick answers cannot dilute. */
  get weightedLatencyMs(): number {
    return this.#squaresMs / Math.max(this.latencyMs, 1e-9);
  }

  concurrency(now: number, load: Load): number {
    return now > this.startedAt ? (load.busyMs - this.#busyMsAtStart) / (now - this.startedAt) : load.inFlight;
  }

  /**
   * The stretch comes from Little's law, and not from the latencies. Those lag behind a change of limit, leave out
   * what has not ended, and miss the time that failures took. `unloaded` is the stretch with no queue.
   */
  sample(now: number, load: Load, unloaded: number): Sample {
    const { successes, workMs, binding } = this;
    const concurrency = this.concurrency(now, load);
    const throughput = workMs / Math.max(1e-9, now - this.startedAt);
    // A queue lengthens every latency alike, and makes the throughput no more certain.
    const serviceMs = Math.min(this.latencyMs, P.svc * unloaded * workMs) / successes;
    const spread = Math.sqrt(this.#variances / Math.max(1, successes - 1)) / serviceMs;
    const error = (Math.min(P.cv, Math.max(LEAST_SPREAD, spread)) / Math.sqrt(successes)) * (1 + 4 / successes);
    return { concurrency, throughput, stretch: concurrency / throughput, error: successes > 1 ? error : 1, binding };
  }
}
