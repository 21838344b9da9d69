// What measurements of a resource say about its limit. Nothing here has state.

/** A resource, measured at one concurrency. */
export interface Sample {
  readonly concurrency: number;
  /** Latency over baseline. */
  readonly stretch: number;
  /** Successes weighed by their baselines: the concurrency that they would need if none of them queued. */
  readonly throughput: number;
  /** The relative standard error of `stretch` and of `throughput`. */
  readonly error: number;
  /** Whether the limit held any work back. */
  readonly binding: boolean;
}

/** A gain below this buys too little to be worth its latency. */
const FLAT_GAIN = 0.3;
/** A gain above this means that latency hardly depends on concurrency. */
const FULL_GAIN = 0.7;
/** Two concurrencies that differ by less than this factor cannot be told apart. */
export const LEAST_STEP = 1.4;

/**
 * The limit for a knee, which is the least concurrency that gets full throughput. The rest is a queue at the resource
 * that covers chance gaps, which grow as the square root, and errors in the baseline, which grow in proportion.
 */
export function limitFor(knee: number): number {
  return 1.15 * knee + 0.6 * Math.sqrt(knee) + 0.5;
}

/** How throughput follows concurrency between two samples, from 0, not at all, to 1, in proportion. */
export function gain(low: Sample, high: Sample): { readonly value: number; readonly error: number } {
  const step = Math.log(Math.max(LEAST_STEP, high.concurrency / low.concurrency));
  return { value: 1 - Math.log(high.stretch / low.stretch) / step, error: Math.hypot(low.error, high.error) / step };
}

/** Whether `ratio` differs from 1 by more than so many standard errors. */
export function isBeyond(errors: number, ratio: number, error: number): boolean {
  return Math.abs(Math.log(ratio)) > errors * error;
}

/**
 * - `saturated`: the cut kept the throughput.
 * - `slower`: it did nothing for latency.
 * - `unclear`: it went below the knee, or there is no sharp knee, or it was too small to tell.
 */
export function judgeTrial(loaded: Sample, cut: Sample): 'saturated' | 'slower' | 'unclear' {
  const { value, error } = gain(cut, loaded);
  if (value + error < FLAT_GAIN && loaded.concurrency > LEAST_STEP * cut.concurrency) return 'saturated';
  return value > FULL_GAIN && cut.stretch > LEAST_STEP ? 'slower' : 'unclear';
}

/** Whether the knee lies below both samples. */
export function isFlat(low: Sample, high: Sample): boolean {
  return gain(low, high).value < FLAT_GAIN;
}

/** Whether more samples would hardly change what `isFlat` says. */
export function isDecisive(low: Sample, high: Sample): boolean {
  const { value, error } = gain(low, high);
  return Math.abs(value - FLAT_GAIN) > 2 * error;
}

/** Which way to probe, if throughput has moved so far from `before` that the baseline may have moved too. */
export function drift(before: number, sample: Sample): 'up' | 'down' | undefined {
  const ratio = sample.throughput / before;
  if (!sample.binding || Math.abs(Math.log(ratio)) < Math.log(LEAST_STEP) + sample.error) return undefined;
  return ratio < 1 ? 'up' : 'down';
}
