import type { Rate } from '../base/rate.ts';
import type { Algorithm, Cells } from './algorithm.ts';

const USED = 0;
const ENDS_AT = 1;

/** A key's window opens with its first request, so that keys do not all refill in the same instant. */
export class FixedWindow implements Algorithm {
  readonly capacity: number;
  readonly width = 2;
  readonly maxWidth = 2;
  readonly memoryMs: number;

  constructor(rate: Rate) {
    this.capacity = rate.count;
    this.memoryMs = rate.windowMs;
  }

  remaining(cells: Cells, at: number, now: number): number {
    return now < cells[at + ENDS_AT]! ? this.capacity - cells[at + USED]! : this.capacity;
  }

  spend(cells: Cells, at: number, now: number, cost: number): number {
    if (now < cells[at + ENDS_AT]!) {
      cells[at + USED]! += cost;
    } else {
      cells[at + USED] = cost;
      cells[at + ENDS_AT] = now + this.memoryMs;
    }
    return 0;
  }

  refillMs(cells: Cells, at: number, now: number): number {
    return cells[at + ENDS_AT]! - now;
  }
}
