const USUAL_SAMPLES = 64;
const USUAL_SPAN_MS = 3000;
/** Timers and the event loop add this much to any latency. */
const JITTER_MS = 2;

/** What one route's latency and throughput usually are, and what they have been in its last few completions. */
export class LatencyProfile {
  samples = 0;
  /** Until then, the usual latency may have been learned behind a queue. */
  seasoned = false;
  usualMs = 0;
  recentMs = 0;
  leastMs = Infinity;
  /** The time between completions. */
  usualGapMs = 0;
  recentGapMs = 0;
  completedAt = 0;
  /** The time between the latest starts. */
  startGapMs = 0;
  startedAt = 0;
  /** From differences between neighbours, so that a climb does not count as noise. */
  #variance = 0;
  #lastMs = 0;
  #firstAt = 0;
  #weight = 1;

  /** The relative standard error of `usualMs`. */
  get usualError(): number {
    return this.seasoned ? 0.01 + (this.spreadMs / this.usualMs) * Math.sqrt(this.#weight) : Infinity;
  }

  get spreadMs(): number {
    return Math.sqrt(this.#variance);
  }

  /** The latency above which `recentMs` is unlikely to be chance. */
  get raisedAboveMs(): number {
    return 1.15 * this.usualMs + 1.2 * this.spreadMs + JITTER_MS;
  }

  start(now: number): void {
    if (this.samples > 0) this.startGapMs += (this.#lessIdle(now - this.startedAt, 0) - this.startGapMs) / 16;
    this.startedAt = now;
  }

  /** A spell with nothing to do says nothing of the rate, and would take long to forget. */
  #lessIdle(gapMs: number, busyMs: number): number {
    return this.seasoned ? Math.min(gapMs, busyMs + 6 * this.usualGapMs + JITTER_MS) : gapMs;
  }

  /** `learn` is false while the latency is known to include a queue. */
  add(now: number, latencyMs: number, learn: boolean): void {
    const first = this.samples === 0;
    const gapMs = first ? 0 : this.#lessIdle(now - this.completedAt, latencyMs);
    const stepMs = first ? 0 : latencyMs - this.#lastMs;
    if (first) this.#firstAt = now;
    this.completedAt = now;
    this.#lastMs = latencyMs;
    this.leastMs = Math.min(this.leastMs, latencyMs);
    this.recentMs += (latencyMs - this.recentMs) * (first ? 1 : 0.25);
    this.recentGapMs += (gapMs - this.recentGapMs) * Math.max(1 / 8, 1 / Math.max(1, this.samples));
    if (!learn && !first) return;

    // Slow by time for a busy route, and by count for a quiet one.
    const weight = Math.max(1 / ++this.samples, Math.min(1 / USUAL_SAMPLES, this.usualGapMs / USUAL_SPAN_MS));
    this.#weight = weight;
    this.seasoned ||= this.samples >= 16 && now - this.#firstAt > 20 * this.usualMs;
    this.usualMs += (latencyMs - this.usualMs) * weight;
    this.#variance += ((stepMs * stepMs) / 2 - this.#variance) * weight;
    // One silence is no change of rate.
    const typicalGapMs = this.samples > 16 ? Math.min(gapMs, 6 * this.usualGapMs + JITTER_MS) : gapMs;
    this.usualGapMs += (typicalGapMs - this.usualGapMs) * weight;
  }
}
