import type { Rate } from '../base/rate.ts';
import type { Algorithm, Cells } from './algorithm.ts';
import type { Calendar } from './calendar.ts';

const USED = 0;
const ENDS_AT = 1;

/**
 * A key's window opens with its first request, so that keys do not all refill in the same instant.
 * With a calendar, it ends with the period that it opened in.
 */
export class FixedWindow implements Algorithm {
  readonly capacity: number;
  readonly width = 2;
  readonly maxWidth = 2;
  readonly memoryMs: number;
  readonly onWallClock: boolean;
  readonly #calendar: Calendar | undefined;

  constructor(rate: Rate, calendar?: Calendar) {
    this.capacity = rate.count;
    this.memoryMs = calendar?.longestMs ?? rate.windowMs;
    this.onWallClock = calendar !== undefined;
    this.#calendar = calendar;
  }

  remaining(cells: Cells, at: number, now: number): number {
    return now < cells[at + ENDS_AT]! ? this.capacity - cells[at + USED]! : this.capacity;
  }

  spend(cells: Cells, at: number, now: number, cost: number): number {
    if (now < cells[at + ENDS_AT]!) {
      cells[at + USED]! += cost;
    } else {
      cells[at + USED] = cost;
      cells[at + ENDS_AT] = this.#calendar?.endOf(now) ?? now + this.memoryMs;
    }
    return 0;
  }

  refund(cells: Cells, at: number, _now: number, cost: number): void {
    // A window with nothing in it never opened.
    if ((cells[at + USED]! -= cost) === 0) cells[at + ENDS_AT] = 0;
  }

  refillMs(cells: Cells, at: number, now: number): number {
    return cells[at + ENDS_AT]! - now;
  }
}
