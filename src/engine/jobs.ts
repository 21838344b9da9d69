import { Chain, type Link } from '../base/chain.ts';
import { clamp } from '../base/clamp.ts';
import type { EventLoop } from '../loop/event-loop.ts';

/** Each holds a closure and a promise, so this many take a few hundred megabytes. */
export const MOST_WAITING_JOBS = 1_000_000;
const REVIEW_MS = 50;
/** The time for starting jobs between two polls. */
const TURN_MS = 1;
/** More may run at once while the loop idles for this share of the time, and fewer if they make its turns this long. */
const SPARE_IDLE_SHARE = 0.03;
const LONG_TURN_MS = 20;
const STEP = { up: 1.25, down: 0.7 };
/** However busy the service, a job starts after this many times the length of one. */
const FLOOR = { durations: 20, leastMs: 100, mostMs: 5000 };

/** One call of `background()`. */
export class Job {
  /** The slots that it holds of seen resources. */
  held = 0;
  /** Timers and connections that began in a job keep its context, and are not its work. */
  ended = false;
  startedAt = 0;
  /** The longest that it has waited for a slot. */
  waitedMs = 0;
  link: Link<Job> | undefined = undefined;
  /** It must not throw. */
  readonly start: () => void;

  constructor(start: () => void) {
    this.start = start;
  }
}

export interface Capacity {
  /** False in shadow mode and while the agent is off. */
  enforcing(): boolean;
  /** Whether no request waits for the loop or a resource, and no job for a resource. */
  hasSpare(): boolean;
}

/** Starts background jobs, oldest first, when nothing else wants the capacity. AIMD finds how many may run at once. */
export class Jobs {
  readonly waiting = new Chain<Job>();
  running = 0;
  limit = 1;
  readonly #loop: EventLoop;
  readonly #capacity: Capacity;
  #woken = false;
  #reviewing = false;
  #accepted = false;
  #startedAt = 0;
  #durationMs = 0;

  constructor(loop: EventLoop, capacity: Capacity) {
    this.#loop = loop;
    this.#capacity = capacity;
  }

  add(job: Job): void {
    if (this.waiting.size + this.running === 0) this.#startedAt = this.#loop.now();
    job.link = this.waiting.push(job);
    this.wake();
    if (!this.#reviewing) this.#reviewLater();
  }

  /** Returns false if it has started. */
  cancel(job: Job): boolean {
    if (!job.link) return false;
    this.waiting.remove(job.link);
    job.link = undefined;
    return true;
  }

  finish(job: Job): void {
    job.ended = true;
    this.running--;
    this.#durationMs += (this.#loop.now() - job.startedAt - job.waitedMs - this.#durationMs) / 8;
    this.wake();
  }

  /** Call when capacity may have come free. Jobs start after the next poll, so that requests are read first. */
  wake(): void {
    if (this.waiting.size === 0 || this.#woken) return;
    this.#woken = true;
    this.#loop.defer(this.#turn);
  }

  noteAccepted(): void {
    this.#accepted = true;
  }

  readonly #turn = (): void => {
    const began = this.#loop.now();
    const accepting = this.#accepted;
    this.#woken = this.#accepted = false;
    // libuv accepts one connection a turn, so more may be waiting in the kernel.
    if (accepting && !this.#isStarved(began)) return this.wake();
    for (let now = began; this.waiting.first && this.#mayStart(now); now = this.#loop.now()) {
      if (now - began >= TURN_MS) return this.wake();
      const job = this.waiting.first.item;
      this.cancel(job);
      this.running++;
      this.#startedAt = job.startedAt = now;
      job.start();
    }
  };

  #mayStart(now: number): boolean {
    return (
      !this.#capacity.enforcing() || (this.running < this.limit && this.#capacity.hasSpare()) || this.#isStarved(now)
    );
  }

  #isStarved(now: number): boolean {
    return now - this.#startedAt > clamp(FLOOR.durations * this.#durationMs, FLOOR.leastMs, FLOOR.mostMs);
  }

  #reviewLater(): void {
    const loop = this.#loop;
    const [since, idleMs] = [loop.now(), loop.idleMs()];
    this.#reviewing = true;
    loop.after(REVIEW_MS, () => {
      const elapsedMs = loop.now() - since;
      const idles = loop.idleMs() - idleMs > SPARE_IDLE_SHARE * elapsedMs;
      if (idles && this.running >= this.limit) this.limit = Math.ceil(STEP.up * this.limit);
      // The timer is late by the rest of the turn in which it fell due, which is half of a turn on average.
      if (!idles && 2 * (elapsedMs - REVIEW_MS) > LONG_TURN_MS) {
        this.limit = Math.max(1, Math.floor(STEP.down * this.limit));
      }
      this.#reviewing = false;
      // The next backlog may be of other jobs.
      if (this.waiting.size === 0) return void (this.limit = Math.min(this.limit, this.running + 1));
      this.#reviewLater();
      this.wake();
    });
  }
}
