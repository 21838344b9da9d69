// What a claim asks of a key, and what that does to the key's state.
import type { Algorithm, Cells } from './algorithm.ts';
import { available, block, blockedMs, COUNTS, lockOut, refund } from './key-state.ts';

/**
 * Pairs of numbers: a cost and how many times it is wanted, or an amount and one of the actions below.
 * Redis keeps them, so the numbers are fixed. Actions are negative, which a reader that knows only costs passes over.
 */
export type Parts = readonly number[];

/** Gives back that many tokens. */
export const REFUND = -1;
/** Blocks the key for that many milliseconds. */
export const BLOCK = -2;
/** A refusal of any later cost in the claim locks the key out for that many milliseconds. */
export const BLOCK_FOR = -3;
/** Locks the key out for that many milliseconds. */
export const LOCK_OUT = -4;

/** Carries out the parts in order, granting each cost as many times as fit. Returns whether any was refused. */
export function settle(algorithm: Algorithm, cells: Cells, at: number, now: number, parts: Parts): boolean {
  let refused = false;
  let blockForMs = 0;
  for (let index = 0; index < parts.length; index += 2) {
    const amount = parts[index]!;
    const times = parts[index + 1]!;
    if (times === REFUND) refund(algorithm, cells, at, now, amount);
    else if (times === BLOCK) block(cells, at, now, amount);
    else if (times === BLOCK_FOR) blockForMs = amount;
    else if (times === LOCK_OUT) lockOut(cells, at, now, amount);
    else {
      const granted = Math.min(times, Math.floor(available(algorithm, cells, at, now) / amount));
      if (granted > 0) algorithm.spend(cells, at + COUNTS, now, amount * granted);
      if (granted < times) lockOut(cells, at, now, blockForMs);
      refused ||= granted < times;
    }
  }
  return refused;
}

/** The parts that give another state this one's block. */
export function blockParts(cells: Cells, at: number, now: number): Parts {
  const leftMs = blockedMs(cells, at, now);
  return leftMs > 0 ? [leftMs, cells[at]! < 0 ? BLOCK : LOCK_OUT] : [];
}

/** For how long a key can matter after these parts. */
export function lifetimeMs(algorithm: Algorithm, parts: Parts): number {
  let longest = algorithm.memoryMs;
  for (let index = 0; index < parts.length; index += 2) {
    if (parts[index + 1]! < REFUND) longest = Math.max(longest, parts[index]!);
  }
  return Math.ceil(longest);
}

export function largestCost(parts: Parts): number {
  return parts.reduce(
    (most, amount, index) => (index % 2 === 0 && parts[index + 1]! > 0 ? Math.max(most, amount) : most),
    0,
  );
}
