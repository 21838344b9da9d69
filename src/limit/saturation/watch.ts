import { Flatness } from './flatness.ts';
import { LEAST_STEP, limitFor, type Sample } from './verdicts.ts';
import { type Load, SampleWindow } from './window.ts';

/**
 * - `none`: latency is as usual.
 * - `raised`: it is up, and that is all that can be said so far.
 * - `surge`: it rose because more work came.
 * - `cold`: work has piled up from the start, so there is no usual to go by.
 * - `backlog`: work piles up, though no more of it comes than usual.
 * - `slower`: it is up, but the resource keeps pace, so this is the new usual.
 */
export type Suspicion = 'none' | 'raised' | 'surge' | 'cold' | 'backlog' | 'slower';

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

/** A rise below this share of the baseline is not worth a look. */
const MARGIN = 1.15;
/** In standard deviations. */
const BEYOND_CHANCE = 3;
/** The log of the odds that a level rate of completions is no chance. */
const FLATNESS = 4;
/** So long without growth makes a raised latency the usual one. */
const LEVEL = { latencies: 6, ms: 2000 };

/** Watches a resource that has no limit, from the last moment at which its latency looked usual. */
export class Watch {
  readonly window = new SampleWindow();
  readonly #flatness = new Flatness();
  #inFlightAtStart = 0;
  #level = { since: 0, inFlight: 0 };
  #variance = 0;
  #establishedMs = 0;
  #pastMs = 0;

  restart(now: number, load: Load): void {
    this.window.restart(now, load);
    this.#flatness.restart(now, load.inFlight);
    this.#inFlightAtStart = load.inFlight;
    this.#variance = this.#establishedMs = this.#pastMs = 0;
    this.#level.since = now;
  }

  get established(): boolean {
    return this.#establishedMs > this.window.workMs / 2;
  }

  /** Whether completions seem to come at a level rate, however much is in flight. */
  get flat(): boolean {
    return this.#flatness.evidence > FLATNESS / 4;
  }

  /** Work that was already in flight has come under watch, which is no arrival. */
  adopt(count: number): void {
    this.#inFlightAtStart += count;
  }

  /** What the resource has done since the watch began. */
  sample(now: number, load: Load): Sample {
    return this.window.sample(now, load, 1);
  }

  /** Goes on measuring, once a limit has been set. */
  add(now: number, load: Load, { latencyMs, baselineMs, succeeded }: Completion): void {
    this.window.add(latencyMs, baselineMs, succeeded);
    this.#flatness.add(now, load.inFlight);
  }

  observe(now: number, load: Load, completion: Completion, conditions: Conditions): Suspicion {
    const { window } = this;
    const { latencyMs, baselineMs } = completion;
    // A timeout is as much a sign of a queue as a slow success. A quick failure is not.
    window.add(latencyMs, baselineMs, completion.succeeded || latencyMs > baselineMs);
    this.#variance += completion.variance;
    if (completion.established) this.#establishedMs += baselineMs;
    if (completion.hasPast) this.#pastMs += baselineMs;
    const cold = this.#pastMs <= window.workMs / 2;
    const excessMs = window.latencyMs - MARGIN * window.workMs - window.successes * conditions.loopDelayMs;
    const elapsedMs = now - window.startedAt;
    const hasQueue = window.successes < BEYOND_CHANCE ** 2 || load.inFlight * elapsedMs > window.workMs;
    // A baseline that is still being learned follows a queue upward, so it cannot show one.
    const piling = cold && load.inFlight > this.#inFlightAtStart;
    if ((excessMs <= 0 && !piling) || !hasQueue) {
      this.restart(now, load);
      return 'none';
    }
    this.#flatness.add(now, load.inFlight);
    if (excessMs < BEYOND_CHANCE * Math.sqrt(this.#variance) && !(piling && this.#flatness.evidence > FLATNESS)) return 'none';

    const concurrency = window.concurrency(now, load);
    const growing = load.inFlight > concurrency + Math.sqrt(concurrency);
    const worthLimiting = window.successes >= 8 && load.inFlight > LEAST_STEP * limitFor(window.workMs / elapsedMs);
    if (worthLimiting) {
      if (!cold && growing && this.#isSurge(load, conditions.usualPerMs * elapsedMs)) return 'surge';
      if (growing && this.#flatness.evidence > FLATNESS) return cold ? 'cold' : 'backlog';
      if (load.waiting > 0) return 'backlog';
    }
    if (Math.abs(load.inFlight - this.#level.inFlight) > BEYOND_CHANCE * Math.sqrt(this.#level.inFlight + 1) * MARGIN) {
      this.#level = { since: now, inFlight: load.inFlight };
    }
    return now - this.#level.since > Math.max(LEVEL.ms, LEVEL.latencies * window.meanLatencyMs) ? 'slower' : 'raised';
  }

  #isSurge(load: Load, usualArrivals: number): boolean {
    const { successes, failures } = this.window;
    const arrivals = successes + failures + load.inFlight - this.#inFlightAtStart;
    return arrivals > MARGIN * usualArrivals + BEYOND_CHANCE * Math.sqrt(usualArrivals + 1);
  }
}
