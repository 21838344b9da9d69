import { clamp } from '../base/clamp.ts';
import { PRIORITIES } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import { Backlog } from './backlog.ts';
import { FairQueue, type Place } from './fair-queue.ts';
import type { Waiter } from './waiter.ts';

/** The longest that each rank waits under overload. Longer would only make its answers late. */
const OVERLOAD_WAIT_MS = [Infinity, 800, 300, 150, 100];
/** A class that loses this share of its work waits the least: a quick refusal frees its client to go elsewhere. */
const HOPELESS_SHARE = 0.25;
const LEAST_WAIT_MS = 5;
/** The work kept in hand all the same. A gap between arrivals, or the overload's end, has it served in time. */
const RESERVE_MS = 75;
const LEAST_RESERVE = 12;
/** Each waiter holds a connection. */
const MOST_RESERVE = 64;
/** A queue that has fallen well below its reserve is about to empty, so its waiters are given longer. */
const EBBING = { reserveShare: 0.75, patience: 1.6 };
/** A fractional slot rests for at most this long, and may save up this much unused time. */
const LONGEST_REST_MS = 1000;
const SAVED_MS = 10;

/** A concurrency limit with a fair priority queue in front of it. Whoever owns the gate moves `limit`. */
export class Gate<W extends Waiter> {
  name: string;
  /** Why this gate refuses. */
  reason: Reason;
  /** With a fraction, the last slot is open for that share of the time. */
  limit = Infinity;
  /** False while the limit is an experiment: its queue may then be no sign of overload. */
  mayShed = true;
  inFlight = 0;
  queued = 0;
  /** In-flight summed over time, up to the last `settle`. */
  busyMs = 0;
  /** When the queue last grew beyond a harmless size. */
  strainedAt = -Infinity;

  readonly #queues: (FairQueue<W> | undefined)[] = PRIORITIES.map(() => undefined);
  readonly #backlog = new Backlog();
  /** For each rank, the share of its latest waiters that left unserved. */
  readonly #lostShares = PRIORITIES.map(() => 0);
  #creditMs = 0;
  #settledAt = 0;

  constructor(name: string, reason: Reason) {
    this.name = name;
    this.reason = reason;
  }

  settle(now: number): void {
    const elapsedMs = now - this.#settledAt;
    if (elapsedMs <= 0) return;
    this.#settledAt = now;
    this.busyMs += this.inFlight * elapsedMs;
    if (this.limit === Infinity) return;
    const fraction = this.limit % 1;
    const earnedMs = (this.inFlight > this.limit ? fraction - 1 : fraction) * elapsedMs;
    this.#creditMs = Math.max(-fraction * LONGEST_REST_MS, Math.min(fraction * SAVED_MS, this.#creditMs + earnedMs));
  }

  enter(now: number): void {
    this.settle(now);
    this.inFlight++;
  }

  leave(now: number): void {
    this.settle(now);
    this.inFlight--;
  }

  /** How long until one more may enter: 0 for now, or Infinity if one must leave first. */
  closedForMs(now: number): number {
    if (this.inFlight + 1 <= this.limit) return 0;
    if (this.inFlight >= this.limit) return Infinity;
    this.settle(now);
    return this.#creditMs > -1e-6 ? 0 : -this.#creditMs / (this.limit % 1);
  }

  /** The rank of the most important waiter, or Infinity. */
  get firstRank(): number {
    if (this.queued === 0) return Infinity;
    return this.#queues.findIndex((queue) => queue !== undefined && queue.size > 0);
  }

  /** The mean time between starts while the queue has stood. */
  intervalMs(now: number): number {
    return this.limit === 0 ? 0 : this.#backlog.intervalMs(now);
  }

  expectBurst(until: number): void {
    this.#backlog.burstUntil = until;
  }

  get overloaded(): boolean {
    return this.mayShed && this.#backlog.state === 'overloaded';
  }

  enqueue(waiter: W, now: number): Place<W> {
    if (this.queued++ === 0 && this.#backlog.begin(now)) this.#lostShares.fill(0);
    this.#backlog.join(now);
    if (this.#backlog.state !== 'calm') this.strainedAt = now;
    return (this.#queues[waiter.rank] ??= new FairQueue<W>()).add(waiter);
  }

  dequeue(waiter: W, place: Place<W>, served: boolean, now: number): void {
    this.#queues[waiter.rank]!.remove(place);
    this.queued--;
    this.#backlog.leave(now, served);
    this.#lostShares[waiter.rank]! += (Number(!served) - this.#lostShares[waiter.rank]!) / 64;
  }

  /** The waiter to serve next, which stays queued until `dequeue`. The queue must not be empty. */
  choose(now: number): W {
    const rank = this.firstRank;
    const staleBefore = this.#backlog.state === 'calm' ? -Infinity : now - this.#shortWaitMs(rank, now) / 2;
    return this.#queues[rank]!.choose(staleBefore);
  }

  /** A waiter that has waited too long, lowest priority first. */
  overdue(now: number): W | undefined {
    for (let rank = this.#queues.length - 1; rank > 0; rank--) {
      const queue = this.#queues[rank];
      if (!queue) continue;
      const waitMs = this.overloaded ? this.#overloadWaitMs(rank, now, 0) : Infinity;
      const hurried = queue.hurried.first?.item;
      if (hurried && now - hurried.queuedAt > Math.min(waitMs, hurried.maxWaitMs)) return hurried;
      const patient = queue.patient.first?.item;
      if (patient && now - patient.queuedAt > patient.maxWaitMs) return patient;
      // Only those who ask for more than their share are hurried out. The others' turn is about to come.
      const excess = this.overloaded && queue.excessBefore(now - this.#shortWaitMs(rank, now));
      if (excess) return excess;
    }
    return undefined;
  }

  /** The waiter that gives up its place when the queue is full, unless all matter more than `rank`. */
  leastWanted(rank: number): W | undefined {
    const queue = this.#queues.findLast(
      (candidate, index) => index >= rank && candidate !== undefined && candidate.size > 0,
    );
    return (queue?.hurried.first ?? queue?.patient.first)?.item;
  }

  #shortWaitMs(rank: number, now: number): number {
    return this.#overloadWaitMs(rank, now, this.queued > this.#reserve(now) ? this.#lostShares[rank]! : 0);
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
      (this.queued < EBBING.reserveShare * this.#reserve(now) ? EBBING.patience : 1 - lostShare / HOPELESS_SHARE);
    return Math.max(waitMs, LEAST_WAIT_MS, turns * this.intervalMs(now));
  }
}
