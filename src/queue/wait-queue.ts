import type { Chain } from '../base/chain.ts';
import { clamp } from '../base/clamp.ts';
import { PRIORITIES } from '../base/priority.ts';
import { FairQueue } from './fair-queue.ts';
import type { Place } from './flow.ts';
import { OverloadDetector, PATIENCE_MS } from './overload-detector.ts';
import { targetWaitMs } from './turns.ts';
import type { Waiter } from './waiter.ts';

/** The longest that each rank waits under overload. Longer would only make its answers late. */
const OVERLOAD_WAIT_MS = [Infinity, 800, 300, 150, 100];
/** A class that loses this share of its work waits the least: a quick refusal frees its client to go elsewhere. */
const HOPELESS_SHARE = 0.25;
const LEAST_WAIT_MS = 5;
/**
 * Waits shorten over this time, since refusing the whole backlog at once would hold up the work that matters. They
 * shorten slowly at first, while the code that refuses has yet to be compiled.
 */
const ONSET_MS = 300;
/** The work kept in hand all the same. A gap between arrivals, or the overload's end, has it served in time. */
const RESERVE_MS = 75;
const LEAST_RESERVE = 12;
/** Each waiter holds a connection. */
const MOST_RESERVE = 64;
/** A queue that has fallen well below its reserve is about to empty, so its waiters are given longer. */
const EBBING = { reserveShare: 0.75, patience: 1.6 };
/** On a slow service, a waiter in turn may wait this many times as long as it is meant to. */
const IN_TURN_TARGETS = 3;

/** Work that waits for a limit: by class, then fairly by caller and route. It says who has waited too long. */
export class WaitQueue<W extends Waiter> {
  size = 0;
  /** Those that wait, and all that have ever left unserved. */
  unmet = 0;
  /** False while the queue may be no sign of overload, as when its limit is an experiment. */
  mayShed = true;
  /** Bounds the waits of all but patient work under overload, even while the queue may not shed. */
  patienceMs = Infinity;
  /** Set while what starts is only a probe of hung work, so that its pace earns the others no longer wait. */
  stalled = false;
  /** When the queue last grew beyond a harmless size. */
  strainedAt = -Infinity;

  readonly #queues: (FairQueue<W> | undefined)[] = PRIORITIES.map(() => undefined);
  readonly #detector = new OverloadDetector();
  /** For each rank, the share of its latest waiters that left unserved. */
  readonly #lostShares = PRIORITIES.map(() => 0);

  /** The rank of the most important waiter, or Infinity. */
  get firstRank(): number {
    if (this.size === 0) return Infinity;
    return this.#queues.findIndex((queue) => queue !== undefined && queue.size > 0);
  }

  /** When the longest waiter joined, or Infinity. */
  get oldestAt(): number {
    let oldestAt = Infinity;
    for (const queue of this.#queues) oldestAt = Math.min(oldestAt, queue?.oldest?.queuedAt ?? Infinity);
    return oldestAt;
  }

  /** Whether it has grown beyond a harmless size, and is not yet level. */
  get strained(): boolean {
    return this.#detector.state !== 'calm';
  }

  get overloaded(): boolean {
    return this.mayShed && this.#detector.state === 'overloaded';
  }

  /** The mean time between starts while the queue has stood. */
  intervalMs(now: number): number {
    return this.stalled ? 0 : this.#detector.intervalMs(now);
  }

  /** Follows a limit that is at times an experiment. */
  setProven(proven: boolean, now: number): void {
    if (proven && !this.mayShed) this.#detector.reconsider(now, this.size);
    this.mayShed = proven;
  }

  expectBurst(until: number): void {
    this.#detector.burstUntil = until;
  }

  add(waiter: W, now: number): Place<W> {
    if (this.size++ === 0 && this.#detector.begin(now)) this.#lostShares.fill(0);
    this.unmet++;
    this.#detector.join(now, this.strained ? this.oldestAt : now);
    if (this.strained) this.strainedAt = now;
    return (this.#queues[waiter.rank] ??= new FairQueue<W>()).add(waiter, this.strained, this.intervalMs(now));
  }

  remove(place: Place<W>, served: boolean, now: number): void {
    const { rank } = place.waiter;
    this.#queues[rank]!.remove(place, served, now);
    this.size--;
    if (served) this.unmet--;
    this.#detector.leave(now, served);
    this.#lostShares[rank]! += (Number(!served) - this.#lostShares[rank]!) / 64;
  }

  /** The waiter to serve next, which stays queued until `remove`. The queue must not be empty. */
  choose(now: number): W {
    const rank = this.firstRank;
    const staleBefore = this.strained ? now - this.#shortWaitMs(rank, now) / 2 : -Infinity;
    return this.#queues[rank]!.choose(staleBefore);
  }

  /** A waiter that has waited too long, lowest priority first. */
  overdue(now: number): W | undefined {
    const unprovenMs = this.#detector.state === 'overloaded' ? this.patienceMs : Infinity;
    const onsetMs = PATIENCE_MS * (1 - ((now - this.#detector.overloadedAt) / ONSET_MS) ** 2);
    for (let rank = this.#queues.length - 1; rank > 0; rank--) {
      const queue = this.#queues[rank];
      if (!queue) continue;
      const waitMs = this.overloaded ? Math.max(onsetMs, this.#overloadWaitMs(rank, now, 0)) : unprovenMs;
      // Another replica may have served the rest of its visit, so a waiter in turn is refused only as a last resort.
      const inTurnMs = Math.max(waitMs, PATIENCE_MS, IN_TURN_TARGETS * targetWaitMs(this.intervalMs(now)));
      const late =
        firstOlder(queue.impatient, now, waitMs) ??
        firstOlder(queue.inTurn, now, inTurnMs) ??
        firstOlder(queue.patient, now, Infinity);
      if (late) return late;
      // Only those who ask for more than their share are refused early. The others' turn is about to come.
      const excess = this.overloaded && queue.excessBefore(now - Math.max(onsetMs, this.#shortWaitMs(rank, now)));
      if (excess) return excess;
    }
    return undefined;
  }

  /** The waiter that gives up its place when the queue is full, unless all matter more than `rank`. */
  leastWanted(rank: number): W | undefined {
    const queue = this.#queues.findLast(
      (candidate, index) => index >= rank && candidate !== undefined && candidate.size > 0,
    );
    return (queue?.impatient.first ?? queue?.patient.first ?? queue?.inTurn.first)?.item.waiter;
  }

  #shortWaitMs(rank: number, now: number): number {
    return this.#overloadWaitMs(rank, now, this.size > this.#reserve(now) ? this.#lostShares[rank]! : 0);
  }

  #reserve(now: number): number {
    return clamp(RESERVE_MS / this.intervalMs(now), LEAST_RESERVE, MOST_RESERVE);
  }

  /** A few turns at least, or a slow service would refuse those next in line. */
  #overloadWaitMs(rank: number, now: number, lostShare: number): number {
    const turns = rank === 1 ? 16 : 3;
    // Whoever calls for critical work that is slow in any case will wait about as long again.
    const longestMs = Math.max(OVERLOAD_WAIT_MS[rank]!, rank === 1 ? 2 * this.#queues[rank]!.meanCostMs : 0);
    const waitMs =
      longestMs *
      (this.size < EBBING.reserveShare * this.#reserve(now) ? EBBING.patience : 1 - lostShare / HOPELESS_SHARE);
    return Math.max(waitMs, LEAST_WAIT_MS, turns * this.intervalMs(now));
  }
}

function firstOlder<W extends Waiter>({ first }: Chain<Place<W>>, now: number, waitMs: number): W | undefined {
  const waiter = first?.item.waiter;
  return waiter && now - waiter.queuedAt > Math.min(waitMs, waiter.maxWaitMs) ? waiter : undefined;
}
