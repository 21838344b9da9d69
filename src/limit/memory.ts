import { Extreme } from './extreme.ts';
import { Allocation, HeapUse } from './request-size.ts';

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
/** More requests than this hardly start between two samples, so a ceiling further off need not be kept. */
const MOST_AT_ONCE = 1000;
/** Traffic that grows by more than this factor within the life of its requests is a surge. */
const MOST_GROWTH = 1.5;
const SHORTEST_TURNOVER_MS = 1000;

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
class MemoryBudget {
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

  /** The most requests that may be in flight now. `restBytes` is the most that would be in use with none. */
  ceiling(now: number, reading: MemoryReading, inFlight: number, requestBytes: number, restBytes = Infinity): number {
    const { usedBytes, limitBytes } = reading;
    const otherBytes = this.#other.add(now, usedBytes - inFlight * requestBytes);
    const lowBytes = this.#low.add(now, usedBytes);
    const floorBytes = now - this.#dangerAt > LIFTED_AFTER_MS ? lowBytes : Math.min(this.#floorBytes, usedBytes);
    this.#floorBytes = Math.min(floorBytes, restBytes);

    const brakeBytes = reading.targetBytes * BRAKING_SHARE;
    const highBytes = this.#high.add(now, usedBytes);
    const crowd = this.#crowd.add(now, inFlight);
    if (usedBytes < brakeBytes) this.#belowBrakeAt = now;
    if (usedBytes + 2 * (usedBytes - lowBytes) >= brakeBytes) this.#dangerAt = now;
    // Lifting it at the first collection would start the whole queue before any of it had allocated.
    const safeForMs = now - this.#dangerAt;
    if (safeForMs > LIFTED_AFTER_MS) return Infinity;
    const baseBytes = Math.min(restBytes, Math.max(otherBytes, this.#floorBytes));
    const roomBytes = roomAbove(baseBytes, reading);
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

/** How many requests have been in flight throughout their own lifetime, and so have shown what they need. */
class Sustained {
  #earlier = 0;
  #recent = 0;
  #turnover = { endsAt: 0, completed: 0 };

  sample(now: number, started: number, inFlight: number): number {
    const completed = started - inFlight;
    if (now >= this.#turnover.endsAt && completed >= this.#turnover.completed) {
      this.#turnover = { endsAt: now + SHORTEST_TURNOVER_MS, completed: started };
      this.#earlier = this.#recent;
      this.#recent = inFlight;
    }
    this.#recent = Math.min(this.#recent, inFlight);
    return Math.min(this.#earlier, this.#recent);
  }
}

/** Holds a surge back before its memory shows, for requests that allocate only after a wait. */
class Forecast {
  readonly #other = new Extreme(Math.min, WINDOW_MS);

  ceiling(now: number, reading: MemoryReading, restBytes: number, usualBytes: number): number {
    const otherBytes = this.#other.add(now, restBytes);
    return Math.max(1, Math.floor(roomAbove(otherBytes, reading) / Math.max(1, usualBytes)));
  }
}

function roomAbove(baseBytes: number, { targetBytes, limitBytes }: MemoryReading): number {
  return Math.max(targetBytes * BRAKING_SHARE - baseBytes, (limitBytes - baseBytes) * SHARE_OF_REMAINDER);
}

export interface MemoryState {
  /** Of the old generation. */
  readonly heap: MemoryReading;
  readonly total: MemoryReading;
  readonly youngBytes: number;
  readonly bufferBytes: number;
}

/** The most requests that may be in flight, by the heap and by the process's whole memory. */
export class MemoryCeiling {
  readonly #heapUse = new HeapUse();
  readonly #buffers = new Allocation();
  readonly #sustained = new Sustained();
  readonly #heap = { budget: new MemoryBudget('collected'), forecast: new Forecast() };
  readonly #total = { budget: new MemoryBudget('counts'), forecast: new Forecast() };

  /** `started` counts every request so far. */
  review(now: number, memory: MemoryState, started: number, inFlight: number): number {
    const { heap: old, total, youngBytes, bufferBytes } = memory;
    const sustained = this.#sustained.sample(now, started, inFlight);
    const traffic = { now, started, inFlight, sustained };
    this.#heapUse.sample({ oldBytes: old.usedBytes, youngBytes, limitBytes: old.limitBytes }, traffic);
    this.#buffers.sample(bufferBytes, 0, traffic);
    const { usedBytes, requestBytes, usualBytes, restBytes, leastBytes, risenBytes } = this.#heapUse;
    const heap = { ...old, usedBytes };
    // A request may allocate more than it holds at once, so traffic that has fitted may grow in step with what it used.
    const spareRatio = (heap.targetBytes * BRAKING_SHARE - leastBytes) / risenBytes;
    const proven = Math.floor(sustained * Math.min(MOST_GROWTH, spareRatio));
    const forecast = Math.min(
      Math.max(proven, this.#heap.forecast.ceiling(now, heap, restBytes, usualBytes)),
      this.#total.forecast.ceiling(now, total, total.usedBytes - sustained * usualBytes, usualBytes),
    );
    return Math.min(
      this.#heap.budget.ceiling(now, heap, inFlight, requestBytes, restBytes),
      this.#total.budget.ceiling(now, total, inFlight, requestBytes + this.#buffers.bytes),
      forecast > inFlight + MOST_AT_ONCE ? Infinity : forecast,
    );
  }
}
