/** A baseline averages over this long a time, or this many samples if they take longer. */
const MEMORY = { ms: 4000, samples: 128 };
/** The usual rate has a longer memory, so that load which ramps up still counts as a surge. */
const RATE_MEMORIES = 5;
/** Until there are samples to say otherwise, latency is taken to spread by this share of its mean. */
const PRIOR = { spread: 0.6, samples: 2 };
/** Timers and the event loop add about this much to any latency. */
const JITTER_MS = 1;
/** The first work to end is the quickest, so a mean is sound only after this long. */
const ESTABLISHED = { ms: 500, latencies: 8 };

/** The latency of one kind of work when nothing queues, and how often that work usually ends. */
export class Baseline {
  samples = 0;
  meanMs = 0;
  established = false;
  /** Whether it has ever been established. */
  hasPast = false;
  #variance = 0;
  #firstAt = 0;
  #lastAt = 0;
  /** Recent samples, and the time that they span. */
  #count = 0;
  #spanMs = 0;
  #countedAt = 0;

  /** The variance of one more sample about `meanMs`, the doubt about that mean included. */
  get variance(): number {
    const { samples } = this;
    const prior = PRIOR.samples * (PRIOR.spread * this.meanMs) ** 2;
    return ((prior + samples * this.#variance) / (PRIOR.samples + samples - 1)) * (1 + 1 / samples) + JITTER_MS ** 2;
  }

  get perMs(): number {
    return this.#spanMs > 0 ? this.#count / this.#spanMs : 0;
  }

  /** Call for every success, whether or not its latency is learned. */
  count(now: number): void {
    const gapMs = this.#count === 0 ? 0 : now - this.#countedAt;
    const kept = 1 / (1 + gapMs / (RATE_MEMORIES * this.#memoryMs));
    this.#countedAt = now;
    this.#count = kept * this.#count + 1;
    this.#spanMs = kept * this.#spanMs + gapMs;
  }

  learn(now: number, latencyMs: number): void {
    if (this.samples++ === 0) this.#firstAt = this.#lastAt = now;
    const gapMs = now - this.#lastAt;
    const ageMs = now - this.#firstAt;
    this.#lastAt = now;
    if (!this.established && ageMs > Math.max(ESTABLISHED.ms, ESTABLISHED.latencies * this.meanMs))
      this.established = this.hasPast = true;
    // Weighing by time keeps the quick first answers of a rush from outvoting the past.
    const byCount = 1 / Math.min(this.samples, MEMORY.samples);
    const weight = this.established
      ? Math.min(byCount, (2 * gapMs) / Math.min(ageMs, this.#memoryMs))
      : 1 / this.samples;
    const stepMs = latencyMs - this.meanMs;
    this.meanMs += weight * stepMs;
    this.#variance = (1 - weight) * (this.#variance + weight * stepMs * stepMs);
  }

  /** The next samples are the new usual. */
  forget(): void {
    this.samples = 0;
    this.established = false;
  }

  get #memoryMs(): number {
    return Math.max(MEMORY.ms, 2 * ESTABLISHED.latencies * this.meanMs);
  }
}
