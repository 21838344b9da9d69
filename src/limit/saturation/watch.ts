import { Flatness } from './flatness.ts';
import { BASELINE_MARGIN, limitFor } from './verdicts.ts';
import { LEAST_WAIT_MS, type Load, SampleWindow } from './window.ts';

/**
 * Why a resource may be saturated.
 * - `surge`: latency rose because more work came.
 * - `cold`: work has piled up from the start, so there is no usual to go by.
 * - `backlog`: work piles up, though no more of it comes than usual.
 */
export type Cause = 'surge' | 'cold' | 'backlog';

/**
 * - `none`: latency is as usual.
 * - `raised`: it is up, and that is all that can be said so far.
 * - `slower`: it is up, but the resource keeps pace, so this is the new usual.
 */
export type Suspicion = 'none' | 'raised' | 'slower' | Cause;

/** One piece of work that has ended. */
export interface Completion {
  readonly latencyMs: number;
  /** What it would usually have taken, and the variance about that. */
  readonly baselineMs: number;
  readonly variance: number;
  /** Whether that baseline has been learned for long enough, and whether one ever was. */
  readonly established: boolean;
  readonly hasPast: boolean;
  readonly succeeded: boolean;
}

/** What else may explain a rise in latency. */
export interface Conditions {
  /** The usual arrivals per millisecond. */
  readonly usualPerMs: number;
  /** What the event loop has lately added to a latency. */
  readonly loopDelayMs: number;
}

/** In standard deviations. */
const BEYOND_CHANCE = 3;
/** Fewer completions say little of the throughput. */
const FEW_SAMPLES = 12;
/** The log of the odds that a level rate of completions is no chance. The first is enough to delay work, not to refuse it. */
const FLATNESS = { likely: 1.5, sure: 8 };
/** With no past to go by, a smaller pile may be chance. */
export const LEAST_COLD_PILE = 24;
/** A resource that has merely slowed down looks saturated until its slower work has begun to end. */
const BACKLOG_MS = 800;
/** A queue that has fallen to this share of its mean length is not standing. */
const EBB = 0.6;
/** So long without growth makes a raised latency the usual one. */
const LEVEL = { latencies: 6, ms: 2000 };

/** Watches a resource that has no limit, from the last moment at which its latency looked usual. */
export class Watch {
  readonly window = new SampleWindow();
  readonly #flatness = new Flatness();
  /** From when latency was first beyond doubt. */
  #raised: { readonly at: number; readonly inFlight: number; readonly flatness: Flatness } | undefined = undefined;
  #level = { since: 0, inFlight: 0 };
  #inFlightAtStart = 0;
  #variance = 0;
  #establishedMs = 0;
  /** Completions whose baseline has a past, less those whose baseline has none. */
  #withPast = 0;

  restart(now: number, load: Load): void {
    this.window.restart(now, load);
    this.#flatness.restart(now, load.inFlight);
    this.#raised = undefined;
    this.#level.since = now;
    this.#inFlightAtStart = load.inFlight;
    this.#variance = this.#establishedMs = this.#withPast = 0;
  }

  get established(): boolean {
    return this.#establishedMs > this.window.workMs / 2;
  }

  /** Whether completions come at a level rate, however much is in flight. Undefined while that is unclear. */
  get flat(): boolean | undefined {
    const { evidence } = this.#flatness;
    return Math.abs(evidence) > FLATNESS.likely ? evidence > 0 : undefined;
  }

  get surelyFlat(): boolean {
    return this.#flatness.evidence > FLATNESS.sure;
  }

  /** Work that was already in flight has come under watch, or has left it. */
  adopt(now: number, load: Load, count: number): void {
    if (2 * Math.abs(count) > load.inFlight) this.#flatness.restart(now, load.inFlight);
    this.window.adopt(count);
    this.#inFlightAtStart += count;
  }

  /** Measures without judging, once a limit has been set. */
  add(now: number, load: Load, { latencyMs, baselineMs, succeeded }: Completion): void {
    // A timeout is as much a sign of a queue as a slow success. A quick failure is not.
    this.window.add(now, latencyMs, baselineMs, succeeded || latencyMs > baselineMs);
    this.#flatness.add(now, load.inFlight);
  }

  observe(now: number, load: Load, completion: Completion, conditions: Conditions): Suspicion {
    const { window } = this;
    this.add(now, load, completion);
    this.#variance += completion.variance;
    this.#withPast += completion.hasPast ? 1 : -1;
    if (completion.established) this.#establishedMs += completion.baselineMs;

    const ownMs = window.latencyMs - window.successes * (conditions.loopDelayMs + LEAST_WAIT_MS);
    const excessMs = ownMs - BASELINE_MARGIN * window.workMs;
    // A baseline that is still being learned follows a queue upward, so it cannot show one.
    const piling = this.#withPast <= 0 && ownMs > 0 && load.inFlight > this.#inFlightAtStart;
    if ((excessMs <= 0 && !piling) || !this.#hasQueue(now, load)) {
      this.restart(now, load);
      return 'none';
    }
    if (excessMs < BEYOND_CHANCE * Math.sqrt(this.#variance) && !(piling && this.flat)) return 'none';
    return this.#cause(now, load, conditions.usualPerMs) ?? (this.#isLevel(now, load) ? 'slower' : 'raised');
  }

  #hasQueue(now: number, load: Load): boolean {
    const { window } = this;
    if (window.successes < FEW_SAMPLES) return true;
    return load.inFlight > Math.max(window.workMs / (now - window.startedAt), EBB * window.concurrency(now, load));
  }

  #cause(now: number, load: Load, usualPerMs: number): Cause | undefined {
    const { window } = this;
    const { inFlight, waiting } = load;
    const raised = (this.#raised ??= { at: now, inFlight, flatness: new Flatness(now, inFlight) });
    raised.flatness.add(now, inFlight);
    const elapsedMs = now - window.startedAt;
    // A few completions may understate the throughput by far, so they call for a pile that is larger by far.
    const mostThroughput = (window.workMs / elapsedMs) * Math.max(1, FEW_SAMPLES / window.successes) ** 3;
    if (!(inFlight > 2 * limitFor(mostThroughput))) return undefined;

    const cold = this.#withPast <= 0;
    const concurrency = window.concurrency(now, load);
    const growing = inFlight + waiting > concurrency + Math.sqrt(concurrency);
    if (growing && !window.isLumpy(inFlight)) {
      if (cold && this.flat && inFlight >= LEAST_COLD_PILE) return 'cold';
      if (!cold && this.#isSurge(load, usualPerMs * elapsedMs)) return 'surge';
    }
    if (now - raised.at < BACKLOG_MS) return undefined;
    const doubled =
      growing && inFlight > 2 * raised.inFlight && raised.flatness.evidence / window.lump > FLATNESS.likely;
    if (cold) return doubled ? 'cold' : undefined;
    // What is in flight at a full pool cannot grow.
    return doubled || waiting > 0 ? 'backlog' : undefined;
  }

  #isSurge(load: Load, usualArrivals: number): boolean {
    const { window } = this;
    const arrivals = window.successes + window.failures + window.growth(load);
    return arrivals > BASELINE_MARGIN * usualArrivals + BEYOND_CHANCE * Math.sqrt(usualArrivals + 1);
  }

  #isLevel(now: number, { inFlight }: Load): boolean {
    const { latencyMs, successes } = this.window;
    const before = this.#level.inFlight;
    if (Math.abs(inFlight - before) > BEYOND_CHANCE * Math.sqrt(before + 1)) this.#level = { since: now, inFlight };
    return now - this.#level.since > Math.max(LEVEL.ms, (LEVEL.latencies * latencyMs) / Math.max(1, successes));
  }
}
