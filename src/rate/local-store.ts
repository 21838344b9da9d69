import type { Random } from '../base/random.ts';
import { type Algorithm, newState } from './algorithm.ts';
import { KeyTable, newSeeds } from './key-table.ts';
import { type Parts, settle } from './ledger.ts';
import { carryOver, decide, type Verdict } from './verdict.ts';

export const DEFAULT_MAX_MEMORY_BYTES = 64 * 2 ** 20;

/** A full table forgets the least used of this many keys, and looks further while all of them are blocked. */
const SAMPLE = 4;
const LONGEST_SAMPLE = 256;

/** One quota's counts for many keys, in this process's memory. It has no timers: new keys clear out idle ones. */
export class LocalStore {
  readonly algorithm: Algorithm;
  /** Keys that were forgotten while they still had a count. */
  evicted = 0;
  readonly #table: KeyTable;
  readonly #seeds: Int32Array;
  readonly #unseen: number[];
  #hand = 0;

  constructor(algorithm: Algorithm, maxBytes: number, seeds: Random | Int32Array) {
    this.algorithm = algorithm;
    this.#seeds = typeof seeds === 'function' ? newSeeds(seeds) : seeds;
    this.#table = new KeyTable(algorithm, maxBytes, this.#seeds);
    this.#unseen = newState(algorithm);
  }

  get size(): number {
    return this.#table.size;
  }

  /** With `spend` false it only looks, and remembers no new key. */
  take(key: string, now: number, cost: number, spend: boolean): Verdict {
    const table = this.#table;
    let slot = table.find(key);
    if (slot < 0) {
      const spends = spend && cost > 0 && cost <= this.algorithm.capacity;
      if (!spends) return decide(this.algorithm, this.#unseen, 0, now, cost, false);
      slot = this.#add(now);
    }
    const cells = table.cells(slot);
    const length = cells.length;
    const verdict = decide(this.algorithm, cells, table.at(slot), now, cost, spend);
    table.mark(slot, !verdict.allowed);
    if (cells.length !== length) this.#grew(length, cells.length, now);
    return verdict;
  }

  /** Settles a claim from another process, and returns the key's state from just before it. */
  claim(key: string, now: number, parts: Parts): number[] {
    const table = this.#table;
    const found = table.find(key);
    const slot = found < 0 ? this.#add(now) : found;
    const before = table.copy(slot);
    const cells = table.cells(slot);
    const length = cells.length;
    table.mark(slot, settle(this.algorithm, cells, table.at(slot), now, parts) === 0);
    if (cells.length !== length) this.#grew(length, cells.length, now);
    return before;
  }

  reset(key: string): void {
    const slot = this.#table.find(key);
    if (slot >= 0) this.#table.remove(slot);
  }

  /** Looks at the next `count` keys, and drops those that are as good as new. */
  sweep(now: number, count: number): void {
    for (let left = Math.min(count, this.size); left > 0; left--) {
      const slot = this.#nextSlot();
      if (this.#remaining(slot, now) >= this.algorithm.capacity) this.#table.remove(slot);
    }
  }

  /** A store for another quota, in which each key has already used what it had used here. */
  changedTo(algorithm: Algorithm, maxBytes: number, now: number): LocalStore {
    const store = new LocalStore(algorithm, maxBytes, this.#seeds);
    const table = store.#table;
    store.evicted = this.evicted;
    for (let slot = 0; slot < this.size; slot++) {
      const used = this.algorithm.capacity - this.#remaining(slot, now);
      if (used <= 0) continue;
      while (table.full) store.#evict(now);
      const added = table.addFrom(this.#table, slot);
      carryOver(algorithm, table.cells(added), table.at(added), now, used);
      table.mark(added, this.#table.isMarked(slot));
    }
    return store;
  }

  #add(now: number): number {
    if (!this.#table.full) this.sweep(now, 2);
    while (this.#table.full) this.#evict(now);
    return this.#table.add();
  }

  #grew(fromLength: number, toLength: number, now: number): void {
    this.#table.grew(fromLength, toLength);
    while (this.#table.overweight && this.size > 1) this.#evict(now);
  }

  /** Forgets the key that loses least by it. A key whose last request was refused goes last of all. */
  #evict(now: number): void {
    const { capacity } = this.algorithm;
    let chosen = 0;
    let best = -Infinity;
    for (let seen = 0; seen < SAMPLE || (best < 0 && seen < LONGEST_SAMPLE); seen++) {
      const slot = this.#nextSlot();
      const remaining = this.#remaining(slot, now);
      const score = remaining < capacity && this.#table.isMarked(slot) ? remaining - capacity : remaining;
      if (score > best) {
        best = score;
        chosen = slot;
      }
    }
    if (best < capacity) this.evicted++;
    this.#table.remove(chosen);
  }

  #nextSlot(): number {
    return (this.#hand = this.#hand + 1 < this.size ? this.#hand + 1 : 0);
  }

  #remaining(slot: number, now: number): number {
    return this.algorithm.remaining(this.#table.cells(slot), this.#table.at(slot), now);
  }
}
