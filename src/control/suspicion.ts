import { Flatness } from './flatness.ts';
import type { LatencyProfile } from './latency-profile.ts';

/** `sudden` wants an experiment at once. `creeping` can wait for the next instant at which all replicas run one. */
export type Suspicion = 'none' | 'sudden' | 'creeping';

const EVIDENCE = 6;
/** Neighbours that take nearly equally long came through one queue, so less evidence will do. */
const EVIDENCE_IN_ORDER = 1;
const LEVEL_LAPS = 4;
const RUN = 8;

function beyondChance(count: number): number {
  return 1.3 * count + 2 * Math.sqrt(count) + 3;
}

/**
 * Watches a route that has no limit for the mark of saturation: latency is up, and in-flight grows
 * while completions stay flat. A dependency that turned slower looks different: completions dip, then
 * climb back to the arrival rate, and in-flight levels off.
 */
export class Suspector {
  /** The usual latency when the rise began. Zero while latency is not raised. */
  baselineMs = 0;
  /** Whether more work than usual was arriving when the suspicion arose. */
  underDemand = false;

  readonly #flatness = new Flatness();
  #raisedAboveMs = 0;
  /** The same bound for a mean in which each latency weighs as much as it lasted, which quick answers cannot dilute. */
  #weightedAboveMs = 0;
  /** Zero if the route has no past to compare with. */
  #gapBeforeMs = 0;
  #startInFlight = 0;
  #peakInFlight = 0;
  #quietUntil = 0;
  #completions = 0;
  #raisedAt = 0;
  #lastMs = 0;
  #stepMs = 0;

  #run = 0;
  #runStartedAt = 0;
  #runOffsetsMs = 0;
  #latestStartAt = -Infinity;

  // A lap is about two round trips.

  #lapInFlight = 0;
  #lapCount = 0;
  #lapLatencyMs = 0;
  #lapSquaredMs = 0;
  #highestLapMs = 0;
  #levelLaps = 0;

  /** Call with each completion, before it is added to `profile`. */
  observe(now: number, latencyMs: number, inFlight: number, profile: LatencyProfile): Suspicion {
    if (
      !profile.seasoned &&
      now >= this.#quietUntil &&
      this.#isQueueingFromTheStart(now, latencyMs, inFlight, profile)
    ) {
      this.underDemand = true;
      return 'sudden';
    }
    if (this.baselineMs === 0) {
      if (profile.samples >= 3 && now >= this.#quietUntil && profile.recentMs > profile.raisedAboveMs)
        this.#begin(now, inFlight, profile);
      return 'none';
    }
    // Where a cache answers most requests, a run of quick ones hides a queue that is still growing.
    const subsided = profile.recentMs < (this.baselineMs + this.#raisedAboveMs) / 2 && inFlight <= this.#startInFlight;
    // Work that began after all the slow work had ended, and took its usual time, met no queue.
    const fresh =
      now - profile.completedAt > latencyMs && latencyMs > this.baselineMs / 2 && latencyMs < this.#raisedAboveMs;
    if (subsided || fresh) {
      this.reset();
      return 'none';
    }
    this.#completions++;

    this.#lapCount++;
    this.#lapLatencyMs += latencyMs;
    this.#lapSquaredMs += latencyMs * latencyMs;
    const suspicion = latencyMs > this.baselineMs ? this.#weigh(now, latencyMs, inFlight, profile) : 'none';
    if (this.#lapCount >= Math.max(48, 2 * this.#lapInFlight)) this.#endLap(inFlight, profile);
    return suspicion;
  }

  /** What a limit held back starts all at once when it is lifted, which looks like a surge. */
  ignoreUntil(time: number): void {
    this.#quietUntil = time;
  }

  reset(): void {
    this.baselineMs = 0;
  }

  /** With no past to compare with: work ends in the order it started, ever later, and far more is behind it. */
  #isQueueingFromTheStart(now: number, latencyMs: number, inFlight: number, profile: LatencyProfile): boolean {
    const startedAt = now - latencyMs;
    const inOrder = inFlight >= RUN && startedAt > this.#latestStartAt - 0.1 * latencyMs;
    this.#latestStartAt = Math.max(this.#latestStartAt, startedAt);
    if (!inOrder || this.#run === 0) {
      this.#run = Number(inOrder);
      this.#runStartedAt = now;
      this.#runOffsetsMs = 0;
      return false;
    }
    const runMs = now - this.#runStartedAt;
    this.#runOffsetsMs += runMs;
    if (++this.#run < RUN || Math.min(latencyMs, profile.recentMs) < 1.3 * profile.leastMs + 2) return false;
    // At a level rate, the mean completion falls in the middle of the run. At a rising rate, it falls later.
    const level = this.#runOffsetsMs / this.#run < 0.58 * runMs;
    return level && inFlight > beyondChance((1.2 * latencyMs * this.#run) / runMs);
  }

  #begin(now: number, inFlight: number, profile: LatencyProfile): void {
    this.baselineMs = profile.usualMs;
    this.#raisedAboveMs = profile.raisedAboveMs;
    this.#weightedAboveMs = profile.raisedAboveMs + profile.spreadMs ** 2 / profile.usualMs;
    this.#gapBeforeMs = profile.seasoned ? profile.usualGapMs : 0;
    this.#startInFlight = this.#peakInFlight = inFlight;
    this.#lastMs = profile.recentMs;
    this.#raisedAt = now;
    this.#completions = this.#highestLapMs = this.#levelLaps = this.#stepMs = 0;
    this.#flatness.restart(now, inFlight);
    this.#beginLap(inFlight);
  }

  #weigh(now: number, latencyMs: number, inFlight: number, profile: LatencyProfile): Suspicion {
    const flatness = this.#flatness;
    flatness.add(now, inFlight);
    this.#stepMs += (Math.abs(latencyMs - this.#lastMs) - this.#stepMs) / Math.min(flatness.count, 16);
    this.#lastMs = latencyMs;
    if (inFlight < this.#peakInFlight || this.#lapSquaredMs < this.#lapLatencyMs * this.#weightedAboveMs) return 'none';
    this.#peakInFlight = inFlight;

    const growth = inFlight - this.#startInFlight;
    const usualArrivals = (now - this.#raisedAt) / this.#gapBeforeMs;
    const demandRose = 1.8 * profile.startGapMs < this.#gapBeforeMs;
    const moreArrived = this.#completions + growth > 1.1 * usualArrivals + 2.5 * Math.sqrt(usualArrivals);
    this.underDemand = moreArrived || this.#gapBeforeMs === 0;
    // The quick test for a surge: throughput is no lower than usual, yet it explains far less than is in flight.
    const explained = Math.max(latencyMs, profile.recentMs) / profile.recentGapMs;
    const outrun = profile.recentGapMs < 2 * this.#gapBeforeMs && inFlight > beyondChance(explained);
    if (demandRose && outrun && this.#highestLapMs === 0 && latencyMs > this.#raisedAboveMs) {
      this.underDemand = true;
      return 'sudden';
    }

    // Healthy in-flight counts are Poisson, so chance moves them by a few square roots at most.
    const inOrder = flatness.count >= 8 && this.#stepMs < 0.2 * Math.min(latencyMs, profile.recentMs);
    if (growth < 4 * Math.sqrt(this.#startInFlight) + 4) return 'none';
    if (flatness.evidence < (inOrder ? EVIDENCE_IN_ORDER : EVIDENCE)) return 'none';
    if (growth > 0.4 * flatness.count) {
      this.underDemand ||= demandRose;
      return 'sudden';
    }
    return inFlight > 2 * this.#startInFlight ? 'creeping' : 'none';
  }

  #beginLap(inFlight: number): void {
    this.#lapInFlight = inFlight;
    this.#lapCount = this.#lapLatencyMs = this.#lapSquaredMs = 0;
  }

  #endLap(inFlight: number, profile: LatencyProfile): void {
    const meanMs = this.#lapLatencyMs / this.#lapCount;
    const weightedMs = this.#lapSquaredMs / this.#lapLatencyMs;
    this.#beginLap(inFlight);
    if (weightedMs < this.#weightedAboveMs) this.reset();
    else if (weightedMs > 1.03 * this.#highestLapMs) {
      this.#highestLapMs = weightedMs;
      this.#levelLaps = 0;
    } else if (++this.#levelLaps >= LEVEL_LAPS) {
      // Slower, but keeping up: this is the new usual.
      profile.usualMs = meanMs;
      this.reset();
    }
  }
}
