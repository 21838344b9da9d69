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
const LONG_TURN_MS = 50;
const STEP = { up: 1.25, down: 0.7 };
/** However busy the service, a job starts after this many times the length of one. */
const FLOOR = { durations: 20, leastMs: 100, mostMs: 5000 };

interface Line {
  readonly jobs: Chain<Job>;
  /** When it last started a job, or ceased to be empty. */
  movedAt: number;
}

/** One call of `background()`. */
export class Job {
  /** The slots that it holds of seen resources. */
  held = 0;
  /** Timers and connections that began in a job keep its context, and are not its work. */
  ended = false;
  startedAt = 0;
  /** The longest that it has waited for a slot. */
  waitedMs = 0;
  /** The job that began it, and how many that it began itself have not ended. */
  parent: Job | undefined = undefined;
  parts = 0;
  place: { readonly line: Line; readonly link: Link<Job> } | undefined = undefined;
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

/**
 * Starts background jobs, oldest first, when nothing else wants the capacity. AIMD finds how many may run at once. The
 * parts of a running job go first, and it gives up its place to them, since it may be waiting for them.
 */
export class Jobs {
  running = 0;
  limit = 1;
  readonly #parts: Line = { jobs: new Chain(), movedAt: 0 };
  readonly #wholes: Line = { jobs: new Chain(), movedAt: 0 };
  readonly #loop: EventLoop;
  readonly #capacity: Capacity;
  /** Running jobs that have parts. */
  #parents = 0;
  #woken = false;
  #reviewing = false;
  #accepted = false;
  #durationMs = 0;

  constructor(loop: EventLoop, capacity: Capacity) {
    this.#loop = loop;
    this.#capacity = capacity;
  }

  get waiting(): number {
    return this.#parts.jobs.size + this.#wholes.jobs.size;
  }

  /** `parent` must be running. */
  add(job: Job, parent?: Job): void {
    job.parent = parent;
    if (parent && parent.parts++ === 0) this.#parents++;
    this.#join(job, parent ? this.#parts : this.#wholes);
    this.wake();
    if (!this.#reviewing) this.#reviewLater();
  }

  /** Returns false if it has started. */
  cancel(job: Job): boolean {
    if (!job.place) return false;
    this.#leave(job);
    this.#detach(job);
    return true;
  }

  finish(job: Job): void {
    job.ended = true;
    this.running--;
    if (job.parts > 0) this.#parents--;
    this.#detach(job);
    this.#durationMs += (this.#loop.now() - job.startedAt - job.waitedMs - this.#durationMs) / 8;
    this.wake();
  }

  /** Call when capacity may have come free. Jobs start after the next poll, so that requests are read first. */
  wake(): void {
    if (this.#woken || this.waiting === 0) return;
    this.#woken = true;
    this.#loop.defer(this.#turn);
  }

  noteAccepted(): void {
    this.#accepted = true;
  }

  get #isFull(): boolean {
    return this.running - this.#parents >= this.limit;
  }

  #join(job: Job, line: Line): void {
    if (line.jobs.size === 0) line.movedAt = this.#loop.now();
    job.place = { line, link: line.jobs.push(job) };
  }

  #leave(job: Job): void {
    job.place!.line.jobs.remove(job.place!.link);
    job.place = undefined;
  }

  #detach(job: Job): void {
    const { parent } = job;
    job.parent = undefined;
    if (parent && --parent.parts === 0 && !parent.ended) this.#parents--;
  }

  readonly #turn = (): void => {
    const began = this.#loop.now();
    const accepting = this.#accepted;
    this.#woken = this.#accepted = false;
    // libuv accepts one connection a turn, so more may be waiting in the kernel.
    if (accepting && !this.#starved(began)) return this.wake();
    for (let now = began, line; (line = this.#nextLine(now)); now = this.#loop.now()) {
      if (now - began >= TURN_MS) return this.wake();
      const job = line.jobs.first!.item;
      this.#leave(job);
      if (job.parent?.ended) {
        // Nothing waits for it, and a job that schedules itself would otherwise never let another run.
        this.#detach(job);
        this.#join(job, this.#wholes);
        continue;
      }
      this.running++;
      line.movedAt = job.startedAt = now;
      job.start();
    }
  };

  #nextLine(now: number): Line | undefined {
    const starved = this.#starved(now);
    if (starved || this.waiting === 0) return starved;
    if (this.#capacity.enforcing() && (this.#isFull || !this.#capacity.hasSpare())) return undefined;
    return this.#parts.jobs.size > 0 ? this.#parts : this.#wholes;
  }

  #starved(now: number): Line | undefined {
    const before = now - clamp(FLOOR.durations * this.#durationMs, FLOOR.leastMs, FLOOR.mostMs);
    return [this.#parts, this.#wholes].find(({ jobs, movedAt }) => jobs.size > 0 && movedAt < before);
  }

  #reviewLater(): void {
    const loop = this.#loop;
    const [since, idleMs] = [loop.now(), loop.idleMs()];
    this.#reviewing = true;
    loop.after(REVIEW_MS, () => {
      const elapsedMs = loop.now() - since;
      const idles = loop.idleMs() - idleMs > SPARE_IDLE_SHARE * elapsedMs;
      if (idles && this.#isFull) this.limit = Math.ceil(STEP.up * this.limit);
      // The timer is late by the rest of the turn in which it fell due, which is half of a turn on average.
      if (!idles && 2 * (elapsedMs - REVIEW_MS) > LONG_TURN_MS) {
        this.limit = Math.max(1, Math.floor(STEP.down * this.limit));
      }
      this.#reviewing = false;
      // The next backlog may be of other jobs.
      if (this.waiting === 0) return void (this.limit = Math.min(this.limit, this.running + 1));
      this.#reviewLater();
      this.wake();
    });
  }
}
