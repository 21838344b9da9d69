import { BackgroundMeter } from './background-meter.ts';
import type { EventLoop } from './event-loop.ts';
import { LUMP_MS, Spacing, TRIVIAL_MS } from './spacing.ts';

/** How long requests may run as they arrive, without the loop showing that it has caught up. */
const SLICE_MS = 4;
/** The time for starting queued requests between two polls. */
const TURN_MS = 1;
/** The same while each has ended before the next starts. Reading and answering cost far less in batches. */
const BATCH_TURN_MS = 7;
const REFUSAL_BATCH_MS = 10;
const ACCEPT_FIRST_MS = 10;
const ACCEPT_FIRST_TURNS = 16;
const LONGEST_ACCEPT_FIRST_MS = 200;
/** Timers are no finer than this. */
const TIMER_MS = 1;
/** Watching for background work slows each request by some microseconds, which is nothing beside this. */
const WORTH_WATCHING_MS = 0.5;
/** A request is allowed this long, or so many times the usual cost. A shorter rest may be a collection. */
const UNEXPLAINED = { eachMs: 20, costs: 4, leastMs: 50 };
const MOST_STEPS = 4096;

export interface Dispatch {
  /** Refuses a batch of what has waited too long. */
  expire(now: number): void;
  /** How long until a waiter could start: 0 for now, Infinity if only a completion can tell. */
  readyInMs(now: number): number;
  /** Starts one waiter. The handler's exceptions pass through. */
  startNext(now: number): void;
  /** Whether requests are being refused for want of the loop. */
  overloaded(): boolean;
  /** Work that has started and is waiting on something. */
  pending(): number;
  /** When the oldest of that began, or Infinity. */
  oldestStartAt(): number;
  /** Whether any request waits for the loop. */
  hasWaiters(): boolean;
  /** The dispatcher itself has failed, and carries on as best it can. */
  fault(error: unknown): void;
}

/**
 * Shares the event loop between reading requests and running them. libuv accepts one connection a turn, so
 * under overload the queue is in the kernel, where priority means nothing. Reading first brings it in here.
 */
export class Dispatcher {
  readonly spacing = new Spacing();
  readonly background: BackgroundMeter;
  readonly #loop: EventLoop;
  readonly #dispatch: Dispatch;

  #sliceStartedAt = -Infinity;
  #sliceStarts = 0;
  /** Infinity once a handler has left work for later, whose cost is not known. */
  #sliceHandlersMs = 0;
  #turnScheduled = false;
  #timerAt = Infinity;
  /** When the loop last showed that nothing was waiting in the kernel, and when it last idled. */
  caughtUpAt = 0;
  idledAt = 0;

  #observedAt = 0;
  #idleMs = 0;
  #startingMs = 0;
  #refusingMs = 0;
  #starts = 0;
  #pendingBefore = 0;

  #accepted = false;
  #acceptingSince = Infinity;
  #firstTurnMs = 0;
  #busyMs = 0;
  #lastStartMs = 0;
  #steps = 1;
  #stepsTaken = 0;
  #turnEndsAt = 0;
  #expireAt = 0;

  constructor(loop: EventLoop, dispatch: Dispatch) {
    this.#loop = loop;
    this.#dispatch = dispatch;
    this.background = new BackgroundMeter(loop);
  }

  /** Whether a request that has just been read may run at once. Call it only when none is waiting for the loop. */
  mayRunInline(now: number): boolean {
    const sliceMs = now - this.#sliceStartedAt;
    if (sliceMs >= SLICE_MS) {
      const caughtUp = this.#observe(now) || this.#isTrivial(sliceMs) || this.spacing.owedMs > LUMP_MS;
      // The first request of all has no others to wait for, however busy the start-up was.
      if (!caughtUp && sliceMs < Infinity) return false;
      this.#beginSlice(now);
    } else if (sliceMs >= SLICE_MS / 2 && !this.#isTrivial(sliceMs)) this.wake();
    if (this.spacing.owedMs > LUMP_MS) this.background.want(now);
    else if (this.spacing.waitMs(now) > TIMER_MS) return false;
    this.#sliceStarts++;
    return true;
  }

  /** So many requests are going to run without asking. Each takes about `eachMs`, unless they leave work for later. */
  notePassed(count: number, eachMs: number | undefined): void {
    this.#sliceStarts += count;
    this.#sliceHandlersMs += count * (eachMs ?? Infinity);
    if (eachMs === undefined) this.spacing.cost.countUnseen(count);
  }

  /** Work that was pending has ended. Returns the loop time that its last step took, if that is known. */
  noteEnded(now: number, waiters: boolean): number | undefined {
    if (waiters || this.spacing.active) this.wake();
    return this.spacing.cost.complete(now, this.#turnScheduled);
  }

  /** How long the loop itself has lately kept pending work waiting, at each await. */
  delayMs(): number {
    return Math.max(this.spacing.longestTurnMs, this.#turnScheduled ? this.#loop.now() - this.#observedAt : 0);
  }

  /** When the oldest work in flight began, or Infinity. */
  get oldestStartAt(): number {
    return this.#dispatch.oldestStartAt();
  }

  noteAccepted(): void {
    this.#accepted = true;
  }

  /** A handler was called at `startedAt`, and returned at `now`, with its work `ended`, or costing `laterMs` yet. */
  noteStarted(startedAt: number, now: number, ended: boolean, laterMs: number | undefined): void {
    this.#lastStartMs = now - startedAt;
    this.#sliceHandlersMs += ended ? this.#lastStartMs : Infinity;
    this.#startingMs += this.#lastStartMs;
    this.#starts++;
    this.spacing.noteStarted(startedAt, this.#lastStartMs, laterMs);
  }

  /** Asks for a turn after the next poll. */
  wake(): void {
    if (this.#turnScheduled) return;
    this.#turnScheduled = true;
    this.#loop.defer(this.#turn);
    // One task for each start, so that a handler's microtasks run before the next is chosen.
    const crowdedSteps = this.spacing.crowded ? this.spacing.turnShareMs / LUMP_MS : 0;
    const steps = Math.min(MOST_STEPS, Math.max(this.#steps, crowdedSteps));
    for (let step = 0; step < steps; step++) this.#loop.defer(step + 1 < steps ? this.#step : this.#lastStep);
  }

  #beginSlice(now: number): void {
    this.#sliceStartedAt = this.caughtUpAt = now;
    this.#sliceStarts = this.#sliceHandlersMs = 0;
  }

  #isTrivial(sliceMs: number): boolean {
    return Math.min(sliceMs, this.#sliceHandlersMs) < this.#sliceStarts * TRIVIAL_MS;
  }

  /** Accounts for the time since the last call, and returns whether the loop idled in it. */
  #observe(now: number): boolean {
    const idleMs = this.#loop.idleMs() - this.#idleMs;
    const busyMs = Math.max(0, now - this.#observedAt - idleMs - this.#startingMs - this.#refusingMs);
    this.#busyMs = busyMs;
    // The first look would take the app's start-up for a turn.
    if (this.#observedAt > 0) this.#observeCost(now, busyMs, idleMs);
    if (idleMs > 0 && this.#dispatch.overloaded()) this.spacing.advance(now, idleMs);
    this.#pendingBefore = this.#dispatch.pending();
    this.#idleMs += idleMs;
    this.#observedAt = now;
    this.#startingMs = this.#refusingMs = this.#starts = 0;
    if (idleMs > 0) this.idledAt = now;
    return idleMs > 0;
  }

  #observeCost(now: number, busyMs: number, idleMs: number): void {
    const { background, spacing } = this;
    const backgroundMs = Math.min(busyMs, background.read(now, this.oldestStartAt) ?? this.#unexplainedMs(busyMs));
    spacing.observe(busyMs - backgroundMs, idleMs, backgroundMs, this.#starts, this.#pendingBefore);
    spacing.settleOwed(backgroundMs, busyMs - backgroundMs + this.#startingMs, idleMs);
    const matters =
      busyMs > LUMP_MS && busyMs > idleMs && (spacing.cost.meanMs > WORTH_WATCHING_MS || backgroundMs > LUMP_MS);
    if (matters && this.#dispatch.hasWaiters()) background.want(now);
  }

  /** Until background work is timed, it is what a calm service's few requests cannot explain of a very long turn. */
  #unexplainedMs(busyMs: number): number {
    const requests = this.#pendingBefore + this.#starts;
    const restMs = busyMs - requests * Math.max(UNEXPLAINED.eachMs, UNEXPLAINED.costs * this.spacing.cost.ms);
    return restMs > UNEXPLAINED.leastMs && !this.#dispatch.hasWaiters() ? restMs : 0;
  }

  readonly #turn = (): void => {
    const now = this.#loop.now();
    const accepted = this.#accepted;
    let idled = true;
    try {
      idled = this.#observe(now);
    } catch (error) {
      this.#dispatch.fault(error);
    }
    this.#turnScheduled = this.#accepted = false;
    this.#turnEndsAt = this.#stepsTaken = 0;
    // Not while accepting: each answer wakes a client, and those wake-ups are cheapest all together.
    if (now >= this.#expireAt + (accepted ? REFUSAL_BATCH_MS : 0)) {
      this.#expireAt = now + REFUSAL_BATCH_MS;
      this.#dispatch.expire(now);
      this.#refusingMs = this.#loop.now() - now;
      this.spacing.noteRefusing(this.#refusingMs);
    }

    const readyInMs = this.#readyInMs(now);
    if (readyInMs > 0) {
      if (idled || !accepted) this.#beginSlice(now);
      this.#acceptingSince = Infinity;
      return this.#wakeIn(now, readyInMs);
    }
    this.wake();
    // Where background work makes every turn long, an accept is not worth a turn of its own.
    if (accepted && !this.spacing.crowded) {
      if (this.#acceptingSince === Infinity) {
        this.#acceptingSince = now;
        this.#firstTurnMs = this.#busyMs;
      }
      // Work in flight makes every turn long, and so every accept slow, until enough of it has ended.
      const slowTurns = this.#pendingBefore > 0 && this.#firstTurnMs > SLICE_MS;
      const drainMs = slowTurns ? Math.min(LONGEST_ACCEPT_FIRST_MS, ACCEPT_FIRST_TURNS * this.#firstTurnMs) : 0;
      if (now - this.#acceptingSince < Math.max(ACCEPT_FIRST_MS, this.#lastStartMs, drainMs)) return;
    }
    this.#acceptingSince = Infinity;
    this.#turnEndsAt = this.#loop.now() + TURN_MS + this.spacing.turnShareMs;
  };

  readonly #step = (): boolean => {
    if (this.#turnEndsAt === 0) return false;
    const now = this.#loop.now();
    // Trivial requests do not use up the turn: the sooner their queue is gone, the sooner they run inline again.
    const trivialMs = this.#startingMs < this.#starts * TRIVIAL_MS ? this.#starts * TRIVIAL_MS : 0;
    // Work that is left pending costs the loop again later, so one more of those must fit whole.
    const batchMs = this.#dispatch.pending() <= this.#pendingBefore ? BATCH_TURN_MS - TURN_MS : -this.#lastStartMs;
    if (now < this.#turnEndsAt + trivialMs + batchMs && this.#readyInMs(now) === 0) {
      this.#stepsTaken++;
      this.#dispatch.startNext(now);
      return true;
    }
    this.#steps = Math.max(1, this.#stepsTaken);
    this.#turnEndsAt = 0;
    return false;
  };

  readonly #lastStep = (): void => {
    if (!this.#step()) return;
    if (this.#lastStartMs < BATCH_TURN_MS) this.#steps = Math.min(MOST_STEPS, 2 * this.#stepsTaken);
    // The steps were counted before this turn proved long. Spacing accounts for what more will cost, or background work
    // leaves too few turns to count them up.
    while ((this.spacing.active || this.spacing.crowded) && this.#step());
  };

  #readyInMs(now: number): number {
    // Looks again soon, since the wait ends early if the loop idles.
    const spacedMs = this.spacing.waitMs(now) > TIMER_MS ? TIMER_MS : 0;
    return Math.max(spacedMs, this.#dispatch.readyInMs(now));
  }

  #wakeIn(now: number, delayMs: number): void {
    if (now + delayMs >= this.#timerAt) return;
    const at = (this.#timerAt = now + delayMs);
    this.#loop.after(Math.max(TIMER_MS, delayMs), () => {
      if (this.#timerAt === at) this.#timerAt = Infinity;
      this.wake();
    });
  }
}
