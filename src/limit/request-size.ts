// How much memory a request holds. What it allocates is easy to measure, and is the most that it can hold.
// Much of that may be garbage, so what the collector keeps brings the figure down.
import { Extreme } from './extreme.ts';

/** A size is forgotten only as time passes and the requests in flight are replaced, however long they take. */
const SIZE_HALF_LIFE_MS = 1000;
const SIZE_HALF_LIFE_TURNOVERS = 4;
/** Half of the requests are taken to have allocated by this age, and at least this share of them at any age. */
const ALLOCATED = { halfByMs: 350, share: 0.25 };
/** Nothing is known of requests until this many have completed. */
const LEAST_COMPLETED = 4;
/** Traffic is steady while this share of the requests that start also complete. */
const STEADY_SHARE = 0.6;
/** Before it is, a request is taken to have allocated by half of its life. */
const LATE_FACTOR = 1.6;
/** A step counts for this many times the next largest at most, since it may be something taken once, such as a module. */
const LONE_STEP_FACTOR = 4;
/** A collection finds some requests before they have allocated, or after. At its peak one holds this much more. */
const PEAK_OVER_MEAN = 4;
/** The old generation moves by this much with no help from requests, as code is compiled and objects are caught in use. */
const DRIFT_BYTES = 4 * 2 ** 20;
/** A full collection that has not come by this share of the room that the last one left is taken to have freed nothing. */
const OVERDUE_SHARE = 0.25;
/** One collection may fall between two waves of requests, so it takes this many to show that they hold little. */
const COLLECTIONS_TO_AGREE = 3;
/** Collections hide part of a wave's allocations, so the usual size falls only this fast, short of a plain change. */
const USUAL_HALF_LIFE_MS = 10_000;
const WINDOW_MS = 5000;
/** Near its limit V8 collects all the time, and catches objects in use. A rise that is over this soon is no more than that. */
const FLICKER_MS = 100;

export interface Traffic {
  readonly now: number;
  /** Every request so far. */
  readonly started: number;
  readonly inFlight: number;
  /** How many have been in flight throughout their own lifetime, and so have shown what they need. */
  readonly sustained: number;
}

export interface Generations {
  readonly oldBytes: number;
  readonly youngBytes: number;
  readonly limitBytes: number;
}

/**
 * How much a request allocates: growth between collections, over the requests that completed meanwhile.
 * Counting starts instead would make each admission look like proof that there is room for another.
 */
export class Allocation {
  #last: { at: number; usedBytes: number; started: number; completed: number } | undefined;
  #stepBytes = 0;
  #grownBytes = 0;
  /** The two largest steps. */
  #largest = { firstBytes: 0, secondBytes: 0 };
  #started = 0;
  /** Those that are too young to have allocated. */
  #fresh = 0;
  #completed = 0;

  get bytes(): number {
    return this.#over(Math.max(this.#completed, this.#started - this.#fresh, this.#started * ALLOCATED.share));
  }

  /** The size lies between these, since a request allocates after it starts and before it completes. */
  get bounds(): { leastBytes: number; mostBytes: number; steady: boolean } | undefined {
    const [started, completed] = [this.#started, this.#completed];
    if (completed < LEAST_COMPLETED) return undefined;
    // While traffic falls, requests complete whose allocations have been forgotten.
    const steady = completed >= STEADY_SHARE * started && completed <= started;
    return { leastBytes: this.#over(Math.max(started, completed)), mostBytes: this.#over(completed), steady };
  }

  /** `seenBytes` is what is known to have been allocated since the last sample, though a collection came between. */
  sample(usedBytes: number, seenBytes: number, { now, started, inFlight }: Traffic): void {
    const last = this.#last;
    this.#last = { at: now, usedBytes, started, completed: Math.max(last?.completed ?? 0, started - inFlight) };
    if (!last) return;
    // A collection hides what was allocated, and comes just when much is. The sample before stands in for it.
    if (usedBytes >= last.usedBytes) this.#stepBytes = usedBytes - last.usedBytes;
    const completed = this.#last.completed - last.completed;
    const turnovers = inFlight === 0 ? Infinity : completed / inFlight;
    const kept = 0.5 ** Math.min((now - last.at) / SIZE_HALF_LIFE_MS, turnovers / SIZE_HALF_LIFE_TURNOVERS);
    const collected = usedBytes < last.usedBytes;
    const [firstBytes, secondBytes] = [this.#largest.firstBytes * kept, this.#largest.secondBytes * kept];
    const stepBytes = Math.max(
      seenBytes,
      collected ? Math.min(this.#stepBytes, LONE_STEP_FACTOR * secondBytes) : this.#stepBytes,
    );
    this.#largest = {
      firstBytes: Math.max(firstBytes, stepBytes),
      secondBytes: Math.max(secondBytes, Math.min(firstBytes, stepBytes)),
    };
    this.#grownBytes = this.#grownBytes * kept + stepBytes;
    this.#started = this.#started * kept + started - last.started;
    this.#fresh = this.#fresh * 0.5 ** ((now - last.at) / ALLOCATED.halfByMs) + started - last.started;
    this.#completed = this.#completed * kept + completed;
    if (collected) this.#stepBytes = 0;
  }

  #over(requests: number): number {
    const { firstBytes, secondBytes } = this.#largest;
    return (this.#grownBytes - Math.max(0, firstBytes - LONE_STEP_FACTOR * secondBytes)) / Math.max(1, requests);
  }
}

/** The most that recent collections have found, by their count and by time. */
class Findings {
  readonly #lately = new Extreme(Math.max, WINDOW_MS);
  #latest: readonly number[];

  constructor(untilAgreed: number) {
    this.#latest = Array.from({ length: COLLECTIONS_TO_AGREE }, () => untilAgreed);
  }

  add(now: number, found: number): number {
    this.#latest = [...this.#latest.slice(1), found];
    return Math.max(this.#lately.add(now, found), ...this.#latest);
  }
}

/** What collections of the young generation, where garbage dies, have shown. */
class YoungCollections {
  /** Of what is allocated, the share that grows old. */
  survivingShare = 1;
  /** If there has been one since the sample before: what filled the generation up, and what came after. */
  seenBytes = 0;
  #last: Generations | undefined;
  readonly #shares = new Findings(1);
  #before = { oldBytes: Infinity, youngBytes: 0 };

  sample(now: number, heap: Generations): void {
    const last = this.#last ?? heap;
    const before = this.#before;
    this.#last = heap;
    this.seenBytes = 0;
    if (heap.youngBytes >= last.youngBytes && Math.abs(heap.oldBytes - last.oldBytes) <= last.youngBytes / 2) return;
    this.seenBytes = heap.youngBytes + Math.max(0, before.youngBytes - last.youngBytes);
    this.#before = { oldBytes: heap.oldBytes, youngBytes: last.youngBytes };
    // A full collection hides what it kept.
    const grownBytes = heap.oldBytes - Math.min(before.oldBytes, last.oldBytes);
    if (heap.oldBytes < last.oldBytes) return;
    const share = grownBytes / Math.max(1, grownBytes, last.youngBytes);
    this.survivingShare = this.#shares.add(now, share);
  }
}

/** What full collections have found each request to hold. It may have kept something just long enough for it to grow old. */
class FullCollections {
  /** The old generation after the last one. */
  retainedBytes = 0;
  /** After any recent one, or Infinity if one is overdue. */
  mostRetainedBytes = Infinity;
  readonly #mostRetained = new Findings(Infinity);
  readonly #most = new Findings(Infinity);
  #lastOldBytes = 0;
  #found = { bytesEach: Infinity, allocatedBytes: 0, overdueBytes: 0 };

  /** Infinity if they have not looked at such requests. */
  bytesEach(
    { oldBytes, limitBytes }: Generations,
    baseBytes: number,
    allocatedBytes: number,
    traffic: Traffic,
  ): number {
    const beforeBytes = this.#lastOldBytes;
    this.#lastOldBytes = oldBytes;
    if (oldBytes < beforeBytes - DRIFT_BYTES) {
      const { now, sustained } = traffic;
      const bytesEach = sustained === 0 ? Infinity : this.#most.add(now, Math.max(0, oldBytes - baseBytes) / sustained);
      this.retainedBytes = oldBytes;
      this.mostRetainedBytes = this.#mostRetained.add(now, oldBytes);
      this.#found = {
        bytesEach,
        allocatedBytes,
        overdueBytes: beforeBytes + OVERDUE_SHARE * (limitBytes - beforeBytes),
      };
    }
    const found = this.#found;
    if (oldBytes > found.overdueBytes) this.mostRetainedBytes = Infinity;
    return oldBytes > found.overdueBytes || allocatedBytes > 2 * found.allocatedBytes ? Infinity : found.bytesEach;
  }
}

/** What requests hold of V8's heap. */
export class HeapUse {
  /** Of the old generation, without what is known to be garbage. Young objects are garbage until they have been kept. */
  usedBytes = 0;
  /** What each request holds, by the latest samples. */
  requestBytes = 0;
  /** What requests held when traffic was last steady. It is known before the next ones have allocated anything. */
  usualBytes = 0;
  /** The most that would be in use with no requests. */
  restBytes = Infinity;
  /** The most that the old generation has lately been above the smallest heap, garbage included. */
  risenBytes = 0;
  /** The smallest that the heap has been, so no request held any of it. */
  leastBytes = Infinity;
  readonly #allocation = new Allocation();
  readonly #young = new YoungCollections();
  readonly #fullCollections = new FullCollections();
  readonly #low = new Extreme(Math.min, FLICKER_MS);
  readonly #high = new Extreme(Math.max, WINDOW_MS);
  #sampledAt = 0;
  #provenBytes = 0;

  sample(heap: Generations, traffic: Traffic): void {
    const { oldBytes, youngBytes } = heap;
    const allocation = this.#allocation;
    this.#young.sample(traffic.now, heap);
    allocation.sample(oldBytes + youngBytes, this.#young.seenBytes, traffic);
    this.leastBytes = Math.min(this.leastBytes, oldBytes + youngBytes);
    const baseBytes = this.leastBytes + DRIFT_BYTES;
    const highBytes = this.#high.add(traffic.now, this.#low.add(traffic.now, oldBytes));
    const survivingShare = Math.min(1, PEAK_OVER_MEAN * this.#young.survivingShare);
    const foundBytes = PEAK_OVER_MEAN * this.#fullCollections.bytesEach(heap, baseBytes, allocation.bytes, traffic);
    const heldOf = (allocatedBytes: number, heldBytes: number, holders: number): number =>
      Math.min(
        survivingShare * allocatedBytes,
        (PEAK_OVER_MEAN * Math.max(0, heldBytes - baseBytes)) / Math.max(1, holders),
        foundBytes,
      );

    const { bounds } = allocation;
    if (bounds) {
      const holders = traffic.sustained || traffic.inFlight;
      const [leastBytes, mostBytes] = [bounds.leastBytes, bounds.mostBytes].map((bytes) =>
        heldOf(bytes, highBytes, holders),
      ) as [number, number];
      const fadedBytes = this.#provenBytes * 0.5 ** ((traffic.now - this.#sampledAt) / USUAL_HALF_LIFE_MS);
      this.#provenBytes = Math.max(leastBytes, bounds.steady ? Math.min(fadedBytes, 2 * mostBytes) : this.#provenBytes);
      this.usualBytes = bounds.steady
        ? Math.max(mostBytes, this.#provenBytes)
        : Math.min(
            Math.max(this.usualBytes, Math.min(mostBytes, LATE_FACTOR * leastBytes)),
            PEAK_OVER_MEAN * bounds.mostBytes,
          );
    }
    this.#sampledAt = traffic.now;
    this.requestBytes = Math.max(
      this.usualBytes,
      heldOf(allocation.bytes, Math.max(oldBytes, highBytes), traffic.inFlight),
    );

    // The most that was held lies between what full collections left and what the heap reached.
    const peakBytes = (highBytes + Math.min(highBytes, this.#fullCollections.mostRetainedBytes)) / 2;
    this.risenBytes = Math.max(1, highBytes - this.leastBytes);
    const heldBytes = traffic.sustained * this.requestBytes;
    this.restBytes = Math.max(this.leastBytes, peakBytes - heldBytes);

    const heldShare = Math.min(1, foundBytes / Math.max(1, survivingShare * allocation.bytes));
    const garbageBytes = (1 - heldShare) * Math.max(0, oldBytes - this.#fullCollections.retainedBytes);
    // What start-up left in the young generation is no rise when it moves.
    this.usedBytes = Math.max(this.leastBytes, oldBytes - (foundBytes === Infinity ? 0 : garbageBytes));
  }
}
