// Under overload, light callers take turns at being served whole. Each has a position, which every replica works out
// alike from its name and the time of day. Those before a cut-off are in turn.
import { clamp } from '../base/clamp.ts';

/** Every caller comes to the front once in this time. A turn lasts the share of it that the service can serve. */
export const ROUND_MS = 20_000;
/** How long those in turn are meant to wait. With less, their queue would often be empty. */
const TARGET = { ms: 70, starts: 4 };
/** A wait this many targets over the target cuts the share by a factor of e. More would let the wait swing widely. */
const PROPORTIONAL_TARGETS = 6;
/** The steady share is a mean over a part of the samples since it fell below 1: quick at first, and then steady. */
const MEMORY = { part: 0.25, least: 20, most: 200 };
const LEAST_SHARE = 0.001;

/** A caller jumps from the back to the front, and then drifts back. So its turn begins at one instant on every replica. */
export function positionOf(hash: number, wallNow: number): number {
  // Similar names have similar hashes, until their bits are mixed.
  const mixed = Math.imul(hash ^ (hash >>> 15), 0x9e3779b1);
  return ((Math.imul(mixed ^ (mixed >>> 13), 0x9e3779b1) >>> 0) / 2 ** 32 + wallNow / ROUND_MS) % 1;
}

export function untilTurnMs(position: number): number {
  return (1 - position) * ROUND_MS;
}

export function targetWaitMs(intervalMs: number): number {
  return Math.max(TARGET.ms, TARGET.starts * intervalMs);
}

/** Finds the share of callers that can be in turn, with a PI controller on how long those wait. */
export class Cutoff {
  /** Without the proportional term. */
  steadyShare = 1;
  #samples = 0;
  #waiting = 0;
  #queuedAtSum = 0;

  /** `count` is 1 as a waiter in turn joins, and -1 as it leaves. */
  count(queuedAt: number, count: number): void {
    this.#waiting += count;
    this.#queuedAtSum = this.#waiting === 0 ? 0 : this.#queuedAtSum + count * queuedAt;
  }

  /** A caller that was let in at this share has been served. Learning only from those keeps a backlog from winding it up. */
  learn(share: number): void {
    this.#samples = this.steadyShare === 1 ? 0 : this.#samples + 1;
    const weight = 1 / clamp(MEMORY.part * this.#samples, MEMORY.least, MEMORY.most);
    this.steadyShare = clamp(this.steadyShare * (share / this.steadyShare) ** weight, LEAST_SHARE, 1);
  }

  share(now: number, intervalMs: number): number {
    // Those that wait are on average halfway through their wait.
    const waitMs = this.#waiting === 0 ? 0 : 2 * (now - this.#queuedAtSum / this.#waiting);
    return this.steadyShare * Math.exp((1 - waitMs / targetWaitMs(intervalMs)) / PROPORTIONAL_TARGETS);
  }
}
