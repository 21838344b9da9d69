/** A baseline averages this many samples, or this long a time if that holds more. */
const MEMORY = { samples: 128, ms: 4000 };
/** Until there are samples to say otherwise, latency is taken to spread by this share of its mean. */
const PRIOR = { spread: 0.6, samples: 2 };
/** Timers and the event loop add about this much to any latency. */
const JITTER_MS = 1;
/** The first work to end is the quickest, so a mean is sound only after this many latencies. */
const ESTABLISHED_LATENCIES = 10;

/** The latency of one kind of work when nothing queues, and how often that work usually ends. */
export class Baseline {
  samples = 0;
  meanMs = 0;
  /** Completions per millisecond. */
  #gapMs = 0;
  #squaresMs = 0;
  #firstAt = 0;
  #lastAt = 0;

  /** The variance of one more sample about `meanMs`, the doubt about that mean included. */
  get variance(): number {
    const { samples } = this;
    const prior = PRIOR.samples * (PRIOR.spread * this.meanMs) ** 2;
    const variance = (prior + samples * this.#squaresMs) / (PRIOR.samples + samples - 1);
    return variance * (1 + 1 / samples) + JITTER_MS ** 2;
  }

  get established(): boolean {
    return (
      this.samples > 1 &&
      this.#lastAt - this.#firstAt > ESTABLISHED_LATENCIES * Math.max(this.meanMs, this.#gapMs / 10, 20)
    );
  }

  get perMs(): number {
    return this.#gapMs > 0 ? 1 / this.#gapMs : 0;
  }

  learn(now: number, latencyMs: number): void {
    if (this.samples++ === 0) this.#firstAt = this.#lastAt = now;
    const weight = Math.max(1 / this.samples, Math.min(1 / MEMORY.samples, this.#gapMs / MEMORY.ms));
    const stepMs = latencyMs - this.meanMs;
    this.meanMs += weight * stepMs;
    this.#squaresMs = (1 - weight) * (this.#squaresMs + weight * stepMs * stepMs);
    this.#gapMs += weight * (Math.min(now - this.#lastAt, MEMORY.ms) - this.#gapMs);
    this.#lastAt = now;
  }

  /** The next samples are the new usual. */
  forget(): void {
    this.samples = 0;
  }
}
