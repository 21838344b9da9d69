/** Admission stops a little short of the target, since requests that have started go on allocating. */
const BRAKING_SHARE = 0.9;
/** Requests may always use this share of what is left below the hard limit, however full the rest is. */
const SHARE_OF_REMAINDER = 0.25;
const WINDOW_MS = 5000;
/** Requests that have started may not have allocated yet, so twice the growth in this time is taken as still to come. */
const LOOK_AHEAD_MS = 500;
/** Once memory is out of danger, the ceiling doubles at this pace, and is then lifted. */
const DOUBLING_MS = 4000;
const LIFTED_AFTER_MS = 10_000;
/** Use may exceed what requests hold by this factor through garbage alone. */
const GARBAGE_ALLOWANCE = 1.2;
/** Fewer requests than this are not blamed for a rise. */
const LEAST_CROWD = 8;
/** A size is forgotten only as time passes and the requests in flight are replaced, however long they take. */
const SIZE_HALF_LIFE_MS = 1000;
const SIZE_HALF_LIFE_TURNOVERS = 4;
/** Until requests complete, this share of them is taken to have allocated. */
const ALLOCATED_SHARE = 0.25;

/**
 * How much memory a request adds: growth between collections, over the requests that completed meanwhile.
 * Counting starts instead would make each admission look like proof that there is room for another.
 */
export class RequestSize {
  #last = { at: 0, usedBytes: 0, started: 0, completed: 0 };
  #stepBytes = 0;
  #grownBytes = 0;
  #started = 0;
  #completed = 0;

  get bytes(): number {
    return this.#grownBytes / Math.max(1, this.#completed, this.#started * ALLOCATED_SHARE);
  }

  /** `started` counts every request so far. */
  sample(now: number, usedBytes: number, started: number, inFlight: number): void {
    const last = this.#last;
    this.#last = { at: now, usedBytes, started, completed: Math.max(last.completed, started - inFlight) };
    if (last.usedBytes === 0) return;
    // A collection hides what was allocated, and comes just when much is. The sample before stands in for it.
    if (usedBytes >= last.usedBytes) this.#stepBytes = usedBytes - last.usedBytes;
    const completed = this.#last.completed - last.completed;
    const turnovers = inFlight === 0 ? Infinity : completed / inFlight;
    const kept = 0.5 ** Math.min((now - last.at) / SIZE_HALF_LIFE_MS, turnovers / SIZE_HALF_LIFE_TURNOVERS);
    this.#grownBytes = this.#grownBytes * kept + this.#stepBytes;
    this.#started = this.#started * kept + started - last.started;
    this.#completed = this.#completed * kept + completed;
    if (usedBytes < last.usedBytes) this.#stepBytes = 0;
  }
}

/** The least or greatest of the values in the last one or two windows. */
class Extreme {
  readonly #pick: (a: number, b: number) => number;
  readonly #windowMs: number;
  #earlier = 0;
  #recent = 0;
  #endsAt = -Infinity;

  constructor(pick: (a: number, b: number) => number, windowMs: number) {
    this.#pick = pick;
    this.#windowMs = windowMs;
  }

  add(now: number, value: number): number {
    if (now >= this.#endsAt) {
      this.#earlier = now - this.#endsAt < this.#windowMs ? this.#recent : value;
      this.#recent = value;
      this.#endsAt = now + this.#windowMs;
    }
    this.#recent = this.#pick(this.#recent, value);
    return this.#pick(this.#earlier, this.#recent);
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
  readonly #other: Extreme;
  readonly #low = new Extreme(Math.min, LOOK_AHEAD_MS / 2);
  readonly #high = new Extreme(Math.max, LOOK_AHEAD_MS);
  readonly #crowd = new Extreme(Math.max, LOOK_AHEAD_MS);
  /** The least use since just before the danger began. Guessing requests too large cannot hide this much. */
  #floorBytes = 0;
  #dangerAt = -Infinity;
  #belowBrakeAt = -Infinity;

  /** V8 collects garbage before it calls the heap full. A container kills the process with the garbage in it. */
  constructor(garbage: 'collected' | 'counts') {
    this.#other = new Extreme(garbage === 'collected' ? Math.min : Math.max, WINDOW_MS);
  }

  /** The most requests that may be in flight now. */
  ceiling(now: number, reading: MemoryReading, inFlight: number, requestBytes: number): number {
    const { usedBytes, limitBytes } = reading;
    const otherBytes = this.#other.add(now, usedBytes - inFlight * requestBytes);
    const lowBytes = this.#low.add(now, usedBytes);
    this.#floorBytes = now - this.#dangerAt > LIFTED_AFTER_MS ? lowBytes : Math.min(this.#floorBytes, usedBytes);

    const brakeBytes = reading.targetBytes * BRAKING_SHARE;
    const highBytes = this.#high.add(now, usedBytes);
    const crowd = this.#crowd.add(now, inFlight);
    if (usedBytes < brakeBytes) this.#belowBrakeAt = now;
    if (usedBytes + 2 * (usedBytes - lowBytes) >= brakeBytes) this.#dangerAt = now;
    // Lifting it at the first collection would start the whole queue before any of it had allocated.
    const safeForMs = now - this.#dangerAt;
    if (safeForMs > LIFTED_AFTER_MS) return Infinity;
    const baseBytes = Math.max(otherBytes, this.#floorBytes);
    const roomBytes = Math.max(brakeBytes - baseBytes, (limitBytes - baseBytes) * SHARE_OF_REMAINDER);
    const bySize = (2 ** (safeForMs / DOUBLING_MS) * roomBytes) / Math.max(1, requestBytes);
    // Among many light requests the mean size misleads, since the heavy ones are those that stay. So a rise that
    // it cannot explain is laid to the requests in flight, until holding them back has plainly not helped.
    const risenBytes = highBytes - this.#floorBytes;
    const ampleBytes = brakeBytes - this.#floorBytes;
    const misleads =
      crowd >= LEAST_CROWD &&
      risenBytes > GARBAGE_ALLOWANCE * crowd * requestBytes &&
      ampleBytes > (limitBytes - this.#floorBytes) * SHARE_OF_REMAINDER &&
      now - this.#belowBrakeAt < LIFTED_AFTER_MS;
    return Math.max(1, Math.floor(Math.min(bySize, misleads ? (crowd * ampleBytes) / risenBytes : Infinity)));
  }
}
