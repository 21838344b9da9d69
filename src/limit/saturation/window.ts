import { ALIKE, BASELINE_MARGIN, type Sample } from './verdicts.ts';

/** A resource at one instant. */
export interface Load {
  readonly inFlight: number;
  /** In-flight summed over time. */
  readonly busyMs: number;
  /** Work that the limit, or the resource's own size, is holding back. */
  readonly waiting: number;
  /** Work that has ever been held back and has not started: it waits, here or at a door, or has been lost. */
  readonly unmet: number;
  /** The most that can ever be in flight. */
  readonly size: number;
  /** When the longest waiter that could be refused began to wait, or Infinity. */
  readonly oldestAt: number;
}

/**
 * Bounds on the spread of latencies, relative to their mean. Other users of a resource move all latencies together,
 * which differences between neighbours cannot show. A count of completions varies little more than Poisson's.
 */
const SPREAD = { least: 0.3, most: 1.5 };
/** A shorter wait than this is not worth a limit, however quick the work. */
export const LEAST_WAIT_MS = 0.5;
/** The weight of the latencies in a stretch, beside the time in flight. */
const LATENCY_WEIGHT = 0.3;
/** Gaps between completions at random have a dispersion of 2. Up to a little more, they count as no lumps. */
const RANDOM_DISPERSION = 2.3;
/** Lumps of this share of what is in flight are a batch or a broadcast. A pool's waves are small beside its queue. */
const LUMP_SHARE = 1 / 6;

/**
 * Measures a resource over a stretch of time. Each success counts as its own baseline's worth of work, so that a shift
 * between quick and slow routes does not look like a queue.
 */
export class SampleWindow {
  startedAt = 0;
  successes = 0;
  failures = 0;
  /** Successes that took longer than their baseline, and about as long. Far quicker ones came from a cache. */
  slow = 0;
  usual = 0;
  /** The sums of the successes' latencies and of their baselines. */
  latencyMs = 0;
  workMs = 0;
  /** Whether anything waited. */
  binding = false;
  #busyMsAtStart = 0;
  #unfinishedAtStart = 0;
  #failuresMs = 0;
  #latencySquares = 0;
  #gapSquares = 0;
  /** From differences between neighbours, so that a trend does not count as noise. */
  #variances = 0;
  #lastExcessMs = 0;
  #lastAt = 0;

  restart(now: number, load: Load): void {
    this.startedAt = this.#lastAt = now;
    this.#busyMsAtStart = load.busyMs;
    this.#unfinishedAtStart = load.inFlight + load.unmet;
    this.successes = this.failures = this.slow = this.usual = this.latencyMs = this.workMs = 0;
    this.#failuresMs = this.#latencySquares = this.#gapSquares = this.#variances = 0;
    this.binding = false;
  }

  /** Work that was already in flight has come to count, or has ceased to. It is no arrival. */
  adopt(count: number): void {
    this.#unfinishedAtStart += count;
  }

  add(now: number, latencyMs: number, baselineMs: number, succeeded: boolean): void {
    if (!succeeded) {
      this.failures++;
      this.#failuresMs += latencyMs;
      return;
    }
    const excessMs = latencyMs - baselineMs;
    if (this.successes++ > 0) this.#variances += (excessMs - this.#lastExcessMs) ** 2 / 2;
    if (latencyMs > BASELINE_MARGIN * baselineMs) this.slow++;
    else if (latencyMs > Math.max(baselineMs / 2, LEAST_WAIT_MS)) this.usual++;
    this.workMs += baselineMs;
    this.latencyMs += latencyMs;
    this.#latencySquares += latencyMs ** 2;
    this.#gapSquares += (now - this.#lastAt) ** 2;
    this.#lastExcessMs = excessMs;
    this.#lastAt = now;
  }

  /** Latency over baseline, of the successes alone. */
  get stretch(): number {
    return this.workMs > 0 ? this.latencyMs / this.workMs : 1;
  }

  /** How many successes tend to come at one instant. Together they tell no more than one would. */
  get lump(): number {
    const dispersion = (this.successes * this.#gapSquares) / Math.max(1e-9, (this.#lastAt - this.startedAt) ** 2);
    return Math.max(1, 1 + dispersion - RANDOM_DISPERSION);
  }

  /** The mean latency of what is in flight at any instant, which quick answers cannot dilute. */
  get weightedLatencyMs(): number {
    return this.#latencySquares / Math.max(this.latencyMs, 1e-9);
  }

  /** Whether work seems to wait for a shared event, and not for its turn. */
  isLumpy(inFlight: number): boolean {
    return this.lump > Math.max(2, LUMP_SHARE * inFlight);
  }

  /** How much more work has come than has ended. */
  growth(load: Load): number {
    return load.inFlight + load.unmet - this.#unfinishedAtStart;
  }

  concurrency(now: number, load: Load): number {
    return now > this.startedAt ? (load.busyMs - this.#busyMsAtStart) / (now - this.startedAt) : load.inFlight;
  }

  /**
   * By Little's law, the time in flight and the sum of latencies agree once things are steady. The first is thrown by
   * work that ends in lumps, and the second lags, so both count, and their difference is part of the error.
   */
  sample(now: number, load: Load): Sample {
    const { successes, workMs, binding } = this;
    const concurrency = this.concurrency(now, load);
    const busyMs = Math.max(1e-9, load.busyMs - this.#busyMsAtStart);
    const correction = (Math.max(1e-9, this.latencyMs + this.#failuresMs) / busyMs) ** LATENCY_WEIGHT;
    const stretch = (correction * busyMs) / workMs;
    const throughput = concurrency / stretch;
    return {
      concurrency,
      stretch,
      throughput,
      perMs: (throughput * successes) / workMs,
      error: successes > 1 ? Math.hypot(this.#chanceError(), Math.log(correction) / Math.SQRT2) : 1,
      binding,
      surplus: this.growth(load) / Math.sqrt(successes + concurrency),
    };
  }

  #chanceError(): number {
    const { successes } = this;
    // A queue lengthens every latency alike, and makes the throughput no more certain.
    const serviceMs = Math.min(this.latencyMs, ALIKE * this.workMs) / successes;
    const spread = Math.sqrt(this.#variances / (successes - 1)) / serviceMs;
    const events = successes / this.lump;
    // The last factor widens the error of a few samples, as Student's t does.
    return (Math.min(SPREAD.most, Math.max(SPREAD.least, spread)) / Math.sqrt(events)) * (1 + 4 / events);
  }
}
