/** Holds the state of one key or of many. A key's numbers start at `at`, and all zeros is a key never seen. */
export type Cells = Float64Array | number[];

/**
 * A rate algorithm is deterministic arithmetic on one key's state, so memory, a cluster's primary and Redis
 * all get the same answers from it. `now` is in milliseconds, is never negative and never goes back.
 * With whole times and costs, the arithmetic is exact.
 */
export interface Algorithm {
  /** The most that can be spent at once. */
  readonly capacity: number;
  /** How many numbers a new state has, and how many it can grow to. */
  readonly width: number;
  readonly maxWidth: number;
  /** A state that is left alone for this long is as good as new. */
  readonly memoryMs: number;
  /** How many numbers a state needs to hold one more spend. Only a state that can grow is asked. */
  nextWidth?(cells: Cells, at: number): number;
  remaining(cells: Cells, at: number, now: number): number;
  /** Spends `cost`, which is at least 1, and returns how long the work must wait for its turn. */
  spend(cells: Cells, at: number, now: number, cost: number): number;
  /** The first whole millisecond at which `cost` remains, for a cost above `remaining` and within `capacity`. */
  refillMs(cells: Cells, at: number, now: number, cost: number): number;
}

export function newState(algorithm: Algorithm): number[] {
  const state: number[] = [];
  state.length = algorithm.width;
  return state.fill(0);
}
