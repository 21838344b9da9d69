import type { Rate } from '../base/rate.ts';
import type { Algorithm, Cells } from './algorithm.ts';

const LENGTH = 0;
const TOTAL = 1;
/** Entries follow, oldest first, two numbers each: when it expires, and the total spent before it. */
const EXPIRES_AT = 2;
const TOTAL_BEFORE = 3;
/** A log this short drops its expired entries at every spend, so it never outgrows its quota. */
const SHORT = 8;
/** An abridged log returns what is beyond its exact part in this many steps. */
const ABRIDGED_STEPS = 8;

/** Whatever is spent comes back one window later, so no window, wherever it starts, holds more than the quota. */
export class SlidingLog implements Algorithm {
  readonly capacity: number;
  readonly width = 4;
  readonly maxWidth: number;
  readonly memoryMs: number;
  readonly onWallClock = false;
  readonly #stepMs: number;

  /**
   * A quota above `maxEntries` has one entry for each step of time, which expires with the last spend in it.
   * That bounds the log, and never lets more through.
   */
  constructor(rate: Rate, maxEntries: number) {
    this.capacity = rate.count;
    this.#stepMs = rate.count <= maxEntries ? 1 : Math.ceil(rate.windowMs / maxEntries);
    this.memoryMs = rate.windowMs;
    this.maxWidth = 2 + 2 * (rate.count <= SHORT ? rate.count : 2 * Math.min(rate.count, maxEntries + 1));
  }

  nextWidth(cells: Cells, at: number): number {
    return Math.min(this.maxWidth, 4 + 2 * cells[at + LENGTH]!);
  }

  abridge(cells: Cells, at: number, now: number, exactTokens: number): number[] {
    const length = cells[at + LENGTH]!;
    const total = cells[at + TOTAL]!;
    const before = (entry: number): number => (entry < length ? cells[at + 2 * entry + TOTAL_BEFORE]! : total);
    const expiresAt = (entry: number): number => cells[at + 2 * Math.min(entry, length - 1) + EXPIRES_AT]!;
    const log = [0, total];
    let entry = firstAbove(cells, at, EXPIRES_AT, now);
    for (const end = Math.min(total, before(entry) + exactTokens); before(entry) < end; entry++) {
      log.push(expiresAt(entry), before(entry));
    }
    const stepTokens = Math.ceil((total - before(entry)) / ABRIDGED_STEPS);
    for (let from = before(entry); from < total; from += stepTokens) {
      const lastToken = Math.min(total, from + stepTokens) - 1;
      entry = firstAbove(cells, at, TOTAL_BEFORE, lastToken, entry) - 1;
      // An entry may stand for many that were left out, which are taken to be evenly spread.
      const along = (lastToken - before(entry)) / (before(entry + 1) - before(entry));
      log.push(Math.ceil(expiresAt(entry) + along * (expiresAt(entry + 1) - expiresAt(entry))), from);
    }
    log[LENGTH] = log.length / 2 - 1;
    return log;
  }

  remaining(cells: Cells, at: number, now: number): number {
    const first = firstAbove(cells, at, EXPIRES_AT, now);
    if (first === cells[at + LENGTH]) return this.capacity;
    return this.capacity - (cells[at + TOTAL]! - cells[at + 2 * first + TOTAL_BEFORE]!);
  }

  spend(cells: Cells, at: number, now: number, cost: number): number {
    if (cells[at + LENGTH]! > 0 && cells[at + EXPIRES_AT]! <= now) dropExpired(cells, at, now);
    const length = cells[at + LENGTH]! | 0;
    const next = at + 2 * length;
    const expiresAt = now + this.memoryMs;
    const stepStart = this.#stepMs === 1 ? expiresAt : expiresAt - (expiresAt % this.#stepMs);
    if (length === 0 || cells[next - 2 + EXPIRES_AT]! < stepStart) {
      cells[next + EXPIRES_AT] = expiresAt;
      cells[next + TOTAL_BEFORE] = cells[at + TOTAL]!;
      cells[at + LENGTH] = length + 1;
    } else cells[next - 2 + EXPIRES_AT] = expiresAt;
    cells[at + TOTAL]! += cost;
    return 0;
  }

  refund(cells: Cells, at: number, _now: number, cost: number): void {
    cells[at + TOTAL]! -= cost;
    cells[at + LENGTH] = firstAbove(cells, at, TOTAL_BEFORE, cells[at + TOTAL]! - 1);
  }

  refillMs(cells: Cells, at: number, now: number, cost: number): number {
    const mustExpire = cells[at + TOTAL]! - (this.capacity - cost);
    // The oldest entry must expire in any case, so the search starts after it.
    const last = firstAbove(cells, at, TOTAL_BEFORE, mustExpire - 1, 1) - 1;
    return cells[at + 2 * last + EXPIRES_AT]! - now;
  }
}

/** A long log waits until half of it has expired, so that a spend moves one entry on average. */
function dropExpired(cells: Cells, at: number, now: number): void {
  const expired = firstAbove(cells, at, EXPIRES_AT, now);
  const kept = (cells[at + LENGTH]! | 0) - expired;
  if (kept > Math.max(SHORT, expired)) return;
  for (let to = at + EXPIRES_AT, end = to + 2 * kept; to < end; to++) cells[to] = cells[to + 2 * expired]!;
  cells[at + LENGTH] = kept;
}

/** The first entry, from `low` on, whose `field` is above `value`, or the length. Both fields only rise along the log. */
function firstAbove(cells: Cells, at: number, field: number, value: number, low = 0): number {
  const length = cells[at + LENGTH]! | 0;
  // It is usually the very first, and the search is kept apart so that this much can be inlined.
  return low === length || cells[at + 2 * low + field]! > value
    ? low
    : bisect(cells, at + field, value, low + 1, length);
}

function bisect(cells: Cells, start: number, value: number, low: number, high: number): number {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (cells[start + 2 * middle]! > value) high = middle;
    else low = middle + 1;
  }
  return low;
}
