import type { Rate } from '../base/rate.ts';
import type { Algorithm, Cells } from './algorithm.ts';

const DEBT = 0;
const STAMP = 1;

/**
 * The token bucket and the leaky bucket, which differ only in whether work waits for earlier work to drain.
 * A token is `windowMs` units of debt and `count` units drain each millisecond, so no fraction is ever stored.
 */
export class Bucket implements Algorithm {
  readonly capacity: number;
  readonly width = 2;
  readonly maxWidth = 2;
  readonly memoryMs: number;
  readonly onWallClock = false;
  readonly #count: number;
  readonly #windowMs: number;
  readonly #queues: boolean;

  constructor(rate: Rate, capacity: number, queues: boolean) {
    this.capacity = capacity;
    this.memoryMs = Math.ceil((capacity * rate.windowMs) / rate.count);
    this.#count = rate.count;
    this.#windowMs = rate.windowMs;
    this.#queues = queues;
  }

  remaining(cells: Cells, at: number, now: number): number {
    return this.capacity - Math.ceil(this.used(cells, at, now));
  }

  /** The tokens that are still to come back, fractions included. */
  used(cells: Cells, at: number, now: number): number {
    return this.#debt(cells, at, now) / this.#windowMs;
  }

  spend(cells: Cells, at: number, now: number, cost: number): number {
    const debt = this.#debt(cells, at, now);
    cells[at + DEBT] = debt + cost * this.#windowMs;
    cells[at + STAMP] = now;
    // Rounded down, so that work whose turn is within this millisecond needs no timer.
    return this.#queues ? Math.floor(debt / this.#count) : 0;
  }

  refund(cells: Cells, at: number, now: number, cost: number): void {
    cells[at + DEBT] = Math.max(0, this.#debt(cells, at, now) - cost * this.#windowMs);
    cells[at + STAMP] = now;
  }

  refillMs(cells: Cells, at: number, now: number, cost: number): number {
    return Math.ceil((this.#debt(cells, at, now) - (this.capacity - cost) * this.#windowMs) / this.#count);
  }

  #debt(cells: Cells, at: number, now: number): number {
    const debt = cells[at + DEBT]! - (now - cells[at + STAMP]!) * this.#count;
    return debt > 0 ? debt : 0;
  }
}
