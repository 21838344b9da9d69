import type { AsyncResource } from 'node:async_hooks';
import { backgroundClock } from '../../platform/clock.ts';
import type { Passage } from './passage.ts';

/** The waits of each agent or dispatcher, oldest first. */
const waitsOf = new WeakMap<object, Set<Wait>>();

/** Hands a client the requests that it has not been given yet, so that closing it does to them what it always does. */
export function hurryWaitsOf(client: object): void {
  for (const wait of waitsOf.get(client) ?? []) wait.hurry();
}

/** A request that is being held back. It starts at most once, in the async context that made it. */
export class Wait {
  readonly #passage: Passage;
  readonly #start: () => void;
  readonly #peers: Set<Wait>;
  readonly #scope: AsyncResource = new (process.getBuiltinModule('node:async_hooks').AsyncResource)('spillway');
  #cancelTimer: (() => void) | undefined;

  constructor(passage: Passage, client: object, start: () => void) {
    this.#passage = passage;
    this.#start = start;
    this.#peers = waitsOf.get(client) ?? new Set();
    waitsOf.set(client, this.#peers.add(this));
  }

  get pending(): boolean {
    return this.#peers.has(this);
  }

  resume(): void {
    if (this.cancel()) this.#scope.runInAsyncScope(this.#start);
  }

  /** Starts the request without its lease. */
  hurry(): void {
    if (this.#passage.leaveQueue()) this.resume();
  }

  /** False if the request has started, or was cancelled before. */
  cancel(): boolean {
    this.#cancelTimer?.();
    return this.#peers.delete(this);
  }

  /**
   * A client's timers run only once it has the request. So when its timeout has passed, the request is handed over,
   * after `onLate` has arranged for it to time out in the client's own way. Zero removes the limit.
   */
  limitTo(timeoutMs: number, onLate?: () => void): void {
    this.#cancelTimer?.();
    if (!(timeoutMs > 0) || !this.pending) return;
    this.#cancelTimer = backgroundClock.after(timeoutMs, () => {
      onLate?.();
      this.hurry();
    });
  }
}
