// What measurements of a resource say about its limit. Nothing here has state.

/** A resource, measured at one concurrency. */
export interface Sample {
  readonly concurrency: number;
  /** Latency over baseline. */
  readonly stretch: number;
  /** Successes weighed by their baselines: the concurrency that they would need if none of them queued. */
  readonly throughput: number;
  /** Successes, unweighed. */
  readonly perMs: number;
  /** The relative standard error of `stretch` and of both throughputs. */
  readonly error: number;
  /** Whether the limit held any work back. */
  readonly binding: boolean;
  /** How much more work came than ended, in standard deviations. */
  readonly surplus: number;
}

/**
 * What the higher of two concurrencies buys.
 * - `nothing`: the knee lies below both.
 * - `little`: so it seems, but chance could explain that.
 * - `some`: the knee lies between them, or there is no sharp one.
 * - `all`: throughput rises in proportion, since latency does not depend on concurrency.
 */
export type Gain = 'nothing' | 'little' | 'some' | 'all';

/** The bounds between those, as the elasticity of throughput. */
const ELASTICITY = { some: 1 / 3, all: 3 / 4 };
/** Two figures that differ by less than this factor are taken to be alike. */
export const ALIKE = 1.35;
/** Baselines are about this far off, since they are learned from a few seconds of mixed work. */
export const BASELINE_MARGIN = 1.15;

/**
 * The limit for a knee, which is the least concurrency that gets full throughput. The rest is a queue at the resource
 * that covers errors in the baseline, which grow in proportion, and chance gaps, which grow as the square root.
 */
export function limitFor(knee: number): number {
  return BASELINE_MARGIN * knee + Math.sqrt(knee);
}

/** Concurrency over the limit that the sample's throughput calls for. */
export function pressureOf({ concurrency, throughput }: Sample): number {
  return concurrency / limitFor(throughput);
}

/** `sure` says that more samples would hardly carry the gain across the bound of `some`. */
export function compare(low: Sample, high: Sample): { readonly gain: Gain; readonly sure: boolean } {
  if (!(high.concurrency > ALIKE * low.concurrency)) return { gain: 'some', sure: false };
  const step = Math.log(high.concurrency / low.concurrency);
  // A limit shifts the mix of routes, and with it one measure of throughput. A real gain shows in both.
  const elasticity = Math.log(Math.min(high.throughput / low.throughput, high.perMs / low.perMs)) / step;
  const doubt = (2 * Math.hypot(low.error, high.error)) / step;
  const sure = Math.abs(elasticity - ELASTICITY.some) > doubt;
  if (elasticity >= ELASTICITY.some) return { gain: elasticity < ELASTICITY.all ? 'some' : 'all', sure };
  return { gain: Math.max(0, elasticity) + doubt < ELASTICITY.all ? 'nothing' : 'little', sure };
}

/** Whether `ratio` differs from 1 by more than so many standard errors. */
export function isBeyond(errors: number, ratio: number, error: number): boolean {
  return Math.abs(Math.log(ratio)) > errors * error;
}
