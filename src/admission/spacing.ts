/** Work outside the handlers' first steps that takes this long in one go delays everything behind it. */
const LUMP_MS = 8;
const LUMP_IN_FLIGHT = 4;
const COST_HALF_LIFE_MS = 200;
const GAIN_HALF_LIFE_MS = 2000;
const GAIN_HALF_LIFE_IDLE_MS = 60;
/** Below 1, so that spacing never holds throughput under what the loop can do. */
const HIGHEST_GAIN = 0.9;

/**
 * The time to leave between starts when handlers do their work after an await. Starting one is cheap, so a
 * backlog would all start at once, and its cost would come due in one lump that no priority can overtake.
 * Lumps turn spacing on; a loop that idles turns it off again.
 */
export class Spacing {
  #gain = 0;
  #busyMs = 0;
  #completions = 0;
  /** What a turn takes whatever is admitted, as when the app computes in the background. */
  #backgroundMs = 0;

  get ms(): number {
    return this.#gain < 0.02 ? 0 : (this.#gain * this.#busyMs) / Math.max(1, this.#completions);
  }

  complete(): void {
    this.#completions++;
  }

  /** `busyMs` is the time since the last call that was neither idle nor spent starting `started` requests. */
  observe(busyMs: number, idleMs: number, started: number, inFlight: number): void {
    const kept = 0.5 ** ((busyMs + idleMs) / COST_HALF_LIFE_MS);
    this.#busyMs = this.#busyMs * kept + busyMs;
    this.#completions *= kept;
    if (busyMs < this.#backgroundMs || (started <= 2 && idleMs === 0)) this.#backgroundMs = busyMs;

    this.#gain *= 0.5 ** (busyMs / GAIN_HALF_LIFE_MS + idleMs / GAIN_HALF_LIFE_IDLE_MS);
    if (inFlight >= LUMP_IN_FLIGHT && busyMs > Math.max(idleMs, 1.5 * this.#backgroundMs + LUMP_MS)) {
      this.#gain += (HIGHEST_GAIN - this.#gain) * Math.min(1, busyMs / (4 * LUMP_MS));
    }
  }

  /** The time in each turn that may go to starting requests. */
  get turnShareMs(): number {
    return this.#backgroundMs / 2;
  }
}
