import type { LatencyProfile } from './latency-profile.ts';

/** `sudden` wants an experiment at once. `creeping` can wait for the next instant at which all replicas run one. */
export type Suspicion = 'none' | 'sudden' | 'creeping';

const CREEPING_LAPS = 3;
const LEVEL_LAPS = 4;

/**
 * Watches a route that has no limit for the mark of saturation: latency is up, and in-flight grows
 * while completions stay flat. A dependency that turned slower looks different: completions dip, then
 * climb back to the arrival rate, and in-flight levels off.
 */
export class Suspector {
  /** The usual latency when the rise began. Zero while latency is not raised. */
  baselineMs = 0;
  #raisedAboveMs = 0;
  #gapBeforeMs = 0;

  // A lap is about two round trips: growth that ended before it began is no evidence.
  #lapStartedAt = 0;
  #lapInFlight = 0;
  #lapCount = 0;
  #lapLatencyMs = 0;
  #lapOffsetsMs = 0;
  #lastLapMs = 0;
  #risingLaps = 0;
  #levelLaps = 0;

  /** Call with each completion, before it is added to `profile`. */
  observe(now: number, latencyMs: number, inFlight: number, profile: LatencyProfile): Suspicion {
    if (this.baselineMs === 0) {
      if (profile.samples >= 3 && profile.recentMs > profile.raisedAboveMs) this.#begin(now, inFlight, profile);
      return 'none';
    }
    if (profile.recentMs < (this.baselineMs + this.#raisedAboveMs) / 2) {
      this.reset();
      return 'none';
    }
    this.#lapCount++;
    this.#lapLatencyMs += latencyMs;
    this.#lapOffsetsMs += now - this.#lapStartedAt;
    if (latencyMs > this.baselineMs && this.#isPilingUp(inFlight) && this.#isFlat(now)) return 'sudden';
    if (this.#isOutrun(latencyMs, inFlight, profile)) return 'sudden';
    return this.#lapCount >= Math.max(48, 2 * this.#lapInFlight) ? this.#endLap(now, inFlight, profile) : 'none';
  }

  reset(): void {
    this.baselineMs = 0;
  }

  #begin(now: number, inFlight: number, profile: LatencyProfile): void {
    this.baselineMs = profile.usualMs;
    this.#raisedAboveMs = profile.raisedAboveMs;
    this.#gapBeforeMs = profile.seasoned ? profile.usualGapMs : 0;
    this.#lastLapMs = this.#risingLaps = this.#levelLaps = 0;
    this.#beginLap(now, inFlight);
  }

  #beginLap(now: number, inFlight: number): void {
    this.#lapStartedAt = now;
    this.#lapInFlight = inFlight;
    this.#lapCount = this.#lapLatencyMs = this.#lapOffsetsMs = 0;
  }

  /** Healthy in-flight counts are Poisson, so chance moves them by a few square roots at most. */
  #isPilingUp(inFlight: number): boolean {
    const chance = Math.min(3 * Math.sqrt(this.#lapCount) + 4, 4 * Math.sqrt(this.#lapInFlight) + 6);
    return this.#lapCount >= 3 && inFlight - this.#lapInFlight > chance;
  }

  /** At the very start of a rise: throughput is no lower, yet by Little's law the next will take far longer than this. */
  #isOutrun(latencyMs: number, inFlight: number, profile: LatencyProfile): boolean {
    if (this.#risingLaps > 0 || this.#lapCount > 12 || profile.recentGapMs > this.#gapBeforeMs) return false;
    const explained = Math.max(latencyMs, profile.recentMs) / profile.recentGapMs;
    return latencyMs > this.#raisedAboveMs && inFlight > 1.3 * explained + 2 * Math.sqrt(explained) + 3;
  }

  #isFlat(now: number): boolean {
    const lapMs = now - this.#lapStartedAt;
    if (lapMs / this.#lapCount < 1.1 * this.#gapBeforeMs) return true;
    // At a level rate, the mean completion falls in the middle of the lap. At a rising rate, it falls later.
    return this.#lapCount >= 24 && this.#lapOffsetsMs / this.#lapCount < 0.55 * lapMs;
  }

  #endLap(now: number, inFlight: number, profile: LatencyProfile): Suspicion {
    const meanMs = this.#lapLatencyMs / this.#lapCount;
    const rose = meanMs > 1.03 * this.#lastLapMs;
    this.#beginLap(now, inFlight);
    if (rose) {
      this.#lastLapMs = meanMs;
      this.#levelLaps = 0;
      const creeping = ++this.#risingLaps > CREEPING_LAPS && meanMs > 2.5 * this.baselineMs;
      return creeping ? 'creeping' : 'none';
    }
    if (++this.#levelLaps >= LEVEL_LAPS) {
      // Slower, but keeping up: this is the new usual.
      profile.usualMs = meanMs;
      this.reset();
    }
    return 'none';
  }
}
