// Chooses the rates to try: double until the service fails, then close in on the edge.

/** The search ends when the lowest failed rate is at most this many times the highest held one. */
const RESOLUTION = 1.06;

export interface Trial {
  readonly ratePerSecond: number;
  readonly held: boolean;
}

export interface SearchRange {
  readonly fromPerSecond: number;
  readonly maxPerSecond: number;
  /** A rate that the result must be clearly above or below. */
  readonly minPerSecond?: number | undefined;
}

/** The highest rate that held and the lowest that failed. A rate tried twice counts by its second trial. */
export function bracket<Kind extends Trial>(trials: readonly Kind[]): { held?: Kind; failed?: Kind } {
  const latest = [...new Map(trials.map((trial) => [trial.ratePerSecond, trial])).values()];
  latest.sort((a, b) => a.ratePerSecond - b.ratePerSecond);
  return { held: latest.findLast((trial) => trial.held), failed: latest.find((trial) => !trial.held) };
}

/** The next whole rate to try, or undefined when the search is over. */
export function nextRate(trials: readonly Trial[], range: SearchRange): number | undefined {
  const { fromPerSecond, maxPerSecond, minPerSecond = 0 } = range;
  const { held, failed } = bracket(trials);
  const [low, high] = [held?.ratePerSecond, failed?.ratePerSecond];
  if (low === undefined) {
    if (high === undefined) return Math.min(fromPerSecond, maxPerSecond);
    return high > 1 ? Math.floor(high / 2) : undefined;
  }
  if (high === undefined) return low < maxPerSecond ? Math.min(low * 2, maxPerSecond) : undefined;
  if (high > low * RESOLUTION && high > low + 1) return Math.round(Math.sqrt(low * high));
  if (minPerSecond > low && minPerSecond < high) return minPerSecond;
  // When everything below a lone failure held, it may have been one pause rather than the knee.
  const failures = trials.filter((trial) => !trial.held && trial.ratePerSecond >= high);
  return failures.length === 1 ? high : undefined;
}
