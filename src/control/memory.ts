/** Admission stops a little short of the target, since requests that have started go on allocating. */
const BRAKING_SHARE = 0.9;
/** Requests may always use this share of what is left below the hard limit, however full the rest is. */
const SHARE_OF_REMAINDER = 0.25;
const WINDOW_MS = 5000;
const SIZE_HALF_LIFE_MS = 1000;

/** How much memory a request adds: growth between collections, over the requests started meanwhile. */
export class RequestSize {
  #usedBytes = 0;
  #started = 0;
  #sampledAt = 0;
  #grownBytes = 0;
  #growers = 0;

  get bytes(): number {
    return this.#grownBytes / Math.max(1, this.#growers);
  }

  /** `started` counts every request so far. */
  sample(now: number, usedBytes: number, started: number): void {
    if (this.#usedBytes > 0 && usedBytes >= this.#usedBytes) {
      const kept = 0.5 ** ((now - this.#sampledAt) / SIZE_HALF_LIFE_MS);
      this.#grownBytes = this.#grownBytes * kept + usedBytes - this.#usedBytes;
      this.#growers = this.#growers * kept + started - this.#started;
    }
    this.#usedBytes = usedBytes;
    this.#started = started;
    this.#sampledAt = now;
  }
}

export interface MemoryReading {
  readonly usedBytes: number;
  readonly targetBytes: number;
  /** Where the process dies. */
  readonly limitBytes: number;
}

/**
 * How many requests fit in one kind of memory. Only what requests hold is judged: memory that stays
 * high by itself would not fall if they were refused, so it leaves them less room but never none.
 */
export class MemoryBudget {
  readonly #pick: (a: number, b: number) => number;
  #earlierBytes = NaN;
  #recentBytes = NaN;
  #windowEndsAt = 0;

  /** V8 collects garbage before it calls the heap full. A container kills the process with the garbage in it. */
  constructor(garbage: 'collected' | 'counts') {
    this.#pick = garbage === 'collected' ? Math.min : Math.max;
  }

  /** The most requests that may be in flight now. */
  ceiling(now: number, reading: MemoryReading, inFlight: number, requestBytes: number): number {
    const otherBytes = Math.max(0, reading.usedBytes - inFlight * requestBytes);
    if (now >= this.#windowEndsAt) {
      this.#earlierBytes = this.#recentBytes || otherBytes;
      this.#recentBytes = otherBytes;
      this.#windowEndsAt = now + WINDOW_MS;
    }
    this.#recentBytes = this.#pick(this.#recentBytes, otherBytes);

    const brakeBytes = reading.targetBytes * BRAKING_SHARE;
    if (reading.usedBytes < brakeBytes) return Infinity;
    const baseBytes = this.#pick(this.#earlierBytes, this.#recentBytes);
    const roomBytes = Math.max(brakeBytes - baseBytes, (reading.limitBytes - baseBytes) * SHARE_OF_REMAINDER);
    return Math.max(1, Math.floor(roomBytes / Math.max(1, requestBytes)));
  }
}
