import type { Rate } from '../base/rate.ts';
import type { Algorithm, Cells } from './algorithm.ts';

/** The number of the sub-window last spent in. Its count follows, and then those of the ones before it. */
const LATEST = 0;
const COUNTS = 1;

/** Counts per sub-window. The sub-window that is sliding out counts for the share of it that is still inside. */
export class SlidingCounter implements Algorithm {
  readonly capacity: number;
  readonly width: number;
  readonly maxWidth: number;
  readonly memoryMs: number;
  readonly onWallClock = false;
  readonly #windowMs: number;
  readonly #parts: number;

  constructor(rate: Rate, subWindows: number) {
    this.capacity = rate.count;
    this.width = this.maxWidth = COUNTS + subWindows + 1;
    this.memoryMs = rate.windowMs + Math.ceil(rate.windowMs / subWindows);
    this.#windowMs = rate.windowMs;
    this.#parts = subWindows;
  }

  remaining(cells: Cells, at: number, now: number): number {
    const current = this.#subWindow(now);
    const leaving = this.#leaving(cells, at, current);
    if (leaving < 0) return this.capacity;
    const inside = (current + 1) * this.#windowMs - now * this.#parts;
    const fading = Math.ceil((cells[at + COUNTS + leaving]! * inside) / this.#windowMs);
    return this.capacity - sum(cells, at + COUNTS, leaving) - fading;
  }

  spend(cells: Cells, at: number, now: number, cost: number): number {
    const current = this.#subWindow(now);
    const age = this.#parts - this.#leaving(cells, at, current);
    if (age > 0) {
      for (let part = this.#parts; part >= 0; part--) {
        cells[at + COUNTS + part] = part >= age ? cells[at + COUNTS + part - age]! : 0;
      }
      cells[at + LATEST] = current;
    }
    cells[at + COUNTS]! += cost;
    return 0;
  }

  refund(cells: Cells, at: number, _now: number, cost: number): void {
    for (let part = at + COUNTS, left = cost; left > 0; part++) {
      const given = Math.min(left, cells[part]!);
      cells[part]! -= given;
      left -= given;
    }
  }

  refillMs(cells: Cells, at: number, now: number, cost: number): number {
    // Going back from the newest, the first count that does not fit beside `cost` is the one that must fade.
    let room = this.capacity - cost;
    let part = 0;
    while (part < this.#parts && cells[at + COUNTS + part]! <= room) room -= cells[at + COUNTS + part++]!;
    const goneAt = (cells[at + LATEST]! - part + this.#parts + 1) * this.#windowMs;
    const mayStayInside = Math.floor((room * this.#windowMs) / cells[at + COUNTS + part]!);
    return Math.ceil((goneAt - mayStayInside) / this.#parts) - now;
  }

  #subWindow(now: number): number {
    return Math.floor((now * this.#parts) / this.#windowMs);
  }

  /** Which count is sliding out now, or -1 when all have gone. */
  #leaving(cells: Cells, at: number, current: number): number {
    return Math.max(-1, this.#parts - (current - cells[at + LATEST]!)) | 0;
  }
}

function sum(cells: Cells, from: number, length: number): number {
  let total = 0;
  for (let index = from; index < from + length; index++) total += cells[index]!;
  return total;
}
