import { clamp } from '../../base/clamp.ts';
import type { Baseline } from '../../limit/saturation/baseline.ts';

/** In log odds. */
const ODDS = {
  /** The route leaves its group. */
  cleared: -4,
  /** The most that counts while nothing is amiss, since long tails add up by chance. */
  calm: 2,
  /** A route that was proven is cleared. */
  disproven: 2,
  /** The route may be refused. */
  proven: 6,
  /** This bounds how long it takes to clear a route that was proven. */
  most: 14,
};
/** Latencies have long tails and caches, so no one sample proves much either way. */
const MOST_STEP = { for: 5, against: 0.5 };
/** In standard deviations: a latency less far above its baseline counts against a queue. */
const USUAL = 1.25;
/** The shares of the group's wait above which a route's counts for the queue, and below which it counts against. */
const SHARE = { for: 1 / 2, against: 1 / 3 };

/** The queue of a resource that has a limit. */
export interface Backlog {
  /** What it has lately added to a latency. */
  readonly delayMs: number;
  /** Whether its length is steady enough to clear a route that was proven. */
  readonly steady: boolean;
}

/** A sequential test of "this route's requests meet a queue" against "they take their usual time". */
export class Evidence {
  odds = 0;
  /** Whether the route may be refused for that queue. */
  proven = false;

  get cleared(): boolean {
    return this.odds <= (this.proven ? ODDS.disproven : ODDS.cleared);
  }

  reset(): void {
    this.odds = 0;
    this.proven = false;
  }

  /** `suspected` says that there may be a queue. Without one, a usual time clears no route. */
  weigh(latencyMs: number, baseline: Baseline, suspected: boolean, backlog: Backlog | undefined): void {
    const gathered = !this.proven && this.odds > 0;
    // An answer from a cache cannot clear the route's other requests.
    if (latencyMs < baseline.meanMs / 2 && !gathered) return;
    const excessMs = latencyMs - baseline.meanMs;
    let step = clamp(excessMs / Math.sqrt(baseline.variance) - USUAL, -MOST_STEP.against, MOST_STEP.for);
    // The queue that a limit leaves is short, so neither a usual time nor a long one then says much.
    if (backlog && (step < 0 || !this.proven)) {
      const least = backlog.steady || !this.proven ? -MOST_STEP.against : 0;
      const most = this.proven ? MOST_STEP.against : Math.max(0, step);
      step = clamp(oddsOfQueue(excessMs, baseline, backlog, gathered), least, most);
    }
    this.odds = clamp(this.odds + step, suspected ? ODDS.cleared : 0, suspected ? ODDS.most : ODDS.calm);
    this.proven = this.odds >= ODDS.proven || (this.proven && backlog !== undefined);
  }
}

/**
 * Routes meet a queue more or less often, so a wait somewhat below the group's counts for neither side. An error in
 * the baseline repeats in every sample, so it widens that gap. It also wears down `gathered` odds that prove nothing yet.
 */
function oddsOfQueue(
  excessMs: number,
  { variance, samples }: Baseline,
  { delayMs }: Backlog,
  gathered: boolean,
): number {
  const errorMs = 2 * Math.sqrt(variance / samples);
  const leastMs = SHARE.against * Math.min(delayMs, 2 * Math.sqrt(variance)) + (gathered ? errorMs : -errorMs);
  const unclearMs = clamp(excessMs, leastMs, SHARE.for * delayMs + errorMs);
  return delayMs > 0 ? (delayMs / variance) * (excessMs - unclearMs) : 0;
}
