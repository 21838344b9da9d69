import type { EventLoop } from './event-loop.ts';

/** The watch outlasts its cause by this long. */
const WATCH_MS = 3000;
/** Requests from before the watch look like background work. Those that outlast this are waiting, and cost little. */
const SETTLED_MS = 2000;

/** Tells the loop's time that is no request's. That has a cost, so it watches only while the answer matters. */
export class BackgroundMeter {
  readonly #loop: EventLoop;
  #since: number | undefined = undefined;
  #wantedAt = 0;
  #readMs = 0;

  constructor(loop: EventLoop) {
    this.#loop = loop;
  }

  get watching(): boolean {
    return this.#since !== undefined;
  }

  want(now: number): void {
    this.#wantedAt = now;
    if (this.watching) return;
    this.#since = now;
    this.#loop.watchBackground(true);
  }

  /** The time since the last call, if that is known. `oldestStartAt` is when the oldest work in flight began. */
  read(now: number, oldestStartAt: number): number | undefined {
    if (this.#since === undefined) return undefined;
    const ms = this.#loop.backgroundMs() - this.#readMs;
    this.#readMs += ms;
    return oldestStartAt >= this.#since || now - this.#since > SETTLED_MS ? ms : undefined;
  }

  /** Ends a watch that is no longer wanted. */
  review(now: number): void {
    if (!this.watching || now - this.#wantedAt < WATCH_MS) return;
    this.#since = undefined;
    this.#loop.watchBackground(false);
  }
}
