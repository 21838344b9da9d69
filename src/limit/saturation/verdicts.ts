// What measurements of a resource say about its limit. Nothing here has state.
import { P } from '../../base/p.ts';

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

/**
 * What the higher of two concurrencies buys.
 * - `nothing`: the knee lies below both.
 * - `some`: it lies between them, or there is no sharp one.
 * - `all`: throughput rises in proportion, since latency does not depend on concurrency.
 * - `confounded`: latency was higher at the lower one, so something else is moving it.
 */
export type Gain = 'nothing' | 'some' | 'all' | 'confounded';

/** The bounds between those, as the elasticity of throughput. */
const GAIN = { some: P.flat, all: 0.75, confounded: 1.25 };
/** Two figures that differ by less than this factor are taken to be alike. */
export const LEAST_STEP = 1.4;

/**
 * The limit for a knee, which is the least concurrency that gets full throughput. The rest is a queue at the resource
 * that covers chance gaps, which grow as the square root, and errors in the baseline, which grow in proportion.
 */
export function limitFor(knee: number): number {
  return 1.15 * knee + 0.6 * Math.sqrt(knee) + 0.5;
}

/** `sure` says that more samples would hardly change whether the gain is `nothing`. */
export function compare(low: Sample, high: Sample): { readonly gain: Gain; readonly sure: boolean } {
  const step = Math.log(Math.max(LEAST_STEP, high.concurrency / low.concurrency));
  const elasticity = 1 - Math.log(high.stretch / low.stretch) / step;
  const sure = Math.abs(elasticity - GAIN.some) > (2 * Math.hypot(low.error, high.error)) / step;
  if (elasticity < GAIN.some) return { gain: 'nothing', sure };
  return { gain: elasticity < GAIN.all ? 'some' : elasticity < GAIN.confounded ? 'all' : 'confounded', sure };
}

/** Whether `ratio` differs from 1 by more than so many standard errors. */
export function isBeyond(errors: number, ratio: number, error: number): boolean {
  return Math.abs(Math.log(ratio)) > errors * error;
}

/** Whether throughput has moved so far from `before` that the knee may have moved. */
export function hasDrifted(before: number, { throughput, error, binding }: Sample): boolean {
  return binding && isBeyond(1, throughput / before, Math.log(LEAST_STEP) + error);
}
