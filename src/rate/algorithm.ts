/** Holds the counts of one key or of many. A key's numbers start at `at`, and all zeros is a key never seen. */
export type Cells = Float64Array | number[];

/**
 * A rate algorithm is deterministic arithmetic on one key's counts, so memory, a cluster's primary and Redis
 * all get the same answers from it. `now` is in milliseconds, is never negative and never goes back.
 * With whole times and costs, the arithmetic is exact.
 */
export interface Algorithm {
  /** The most that can be spent at once. */
  readonly capacity: number;
  /** How many numbers a new key has, and how many it can grow to. */
  readonly width: number;
  readonly maxWidth: number;
  /** Counts that are left alone for this long are as good as new. */
  readonly memoryMs: number;
  /** Its `now` is the time since 1970, which may go back. */
  readonly onWallClock: boolean;
  /** How many numbers are needed to hold one more spend. Only counts that can grow are asked. */
  nextWidth?(cells: Cells, at: number): number;
  /** A short copy of counts that can grow, which is exact until more than `exactTokens` have come back. */
  abridge?(cells: Cells, at: number, now: number, exactTokens: number): number[];
  remaining(cells: Cells, at: number, now: number): number;
  /** Spends `cost`, which is at least 1, and returns how long the work must wait for its turn. */
  spend(cells: Cells, at: number, now: number, cost: number): number;
  /** Undoes the latest spending. `cost` is at least 1, and no more than `capacity` less `remaining`. */
  refund(cells: Cells, at: number, now: number, cost: number): void;
  /** The first whole millisecond at which `cost` remains, for a cost above `remaining` and within `capacity`. */
  refillMs(cells: Cells, at: number, now: number, cost: number): number;
}
