import type { Random } from '../base/random.ts';
import type { Algorithm } from './algorithm.ts';
import { Arena, ARENA_SLOT_WIDTH } from './arena.ts';
import { KeyTable, newSeeds } from './key-table.ts';
import { type Parts, settle } from './ledger.ts';
import { carryOver, decide, type Verdict } from './verdict.ts';

export const DEFAULT_MAX_MEMORY_BYTES = 64 * 2 ** 20;

/** A state that can grow wider than this lives in an arena, and takes only the room that it needs. */
const WIDEST_INLINE = 18;
/** A full table forgets the least used of this many keys, and looks further while all of them are blocked. */
const SAMPLE = 4;
const LONGEST_SAMPLE = 256;

/** One quota's counts for many keys, in this process's memory. It has no timers: new keys clear out idle ones. */
export class LocalStore {
  readonly algorithm: Algorithm;
  /** Keys that were forgotten while they still had a count. */
  evicted = 0;
  readonly #table: KeyTable;
  readonly #arena: Arena | undefined;
  readonly #seeds: Int32Array;
  readonly #unseen: Float64Array;
  #hand = 0;

  constructor(algorithm: Algorithm, maxBytes: number, seeds: Random | Int32Array) {
    this.algorithm = algorithm;
    this.#seeds = typeof seeds === 'function' ? newSeeds(seeds) : seeds;
    this.#unseen = new Float64Array(algorithm.width);
    if (algorithm.maxWidth <= Math.max(algorithm.width, WIDEST_INLINE)) {
      this.#table = new KeyTable(algorithm.maxWidth, maxBytes, this.#seeds);
    } else {
      this.#table = new KeyTable(ARENA_SLOT_WIDTH, maxBytes / 4, this.#seeds);
      this.#arena = new Arena(this.#table, (maxBytes * 3) / 4);
    }
  }

  get size(): number {
    return this.#table.size;
  }

  /** With `spend` false it only looks, and remembers no new key. */
  take(key: string, now: number, cost: number, spend: boolean): Verdict {
    let slot = this.#table.find(key);
    if (slot < 0 && spend && cost > 0 && cost <= this.algorithm.capacity) slot = this.#add(now);
    // One call, so that the compiler can do away with the verdict when the caller only copies it.
    const verdict = decide(
      this.algorithm,
      slot < 0 ? this.#unseen : this.#cells,
      slot < 0 ? 0 : this.#at(slot),
      now,
      cost,
      spend,
    );
    if (slot >= 0) this.#used(slot, !verdict.allowed, now);
    return verdict;
  }

  /** Settles a claim from another process, and returns the key's state from just before it. */
  claim(key: string, now: number, parts: Parts): number[] {
    const found = this.#table.find(key);
    const slot = found < 0 ? this.#add(now) : found;
    const at = this.#at(slot);
    const before = [...this.#cells.subarray(at, at + (this.#arena?.lengthOf(slot) ?? this.algorithm.maxWidth))];
    this.#used(slot, settle(this.algorithm, this.#cells, at, now, parts) === 0, now);
    return before;
  }

  reset(key: string): void {
    const slot = this.#table.find(key);
    if (slot >= 0) this.#remove(slot);
  }

  /** Looks at the next `count` keys, and drops those that are as good as new. */
  sweep(now: number, count: number): void {
    for (let left = Math.min(count, this.size); left > 0; left--) {
      const slot = this.#nextSlot();
      if (this.#remaining(slot, now) >= this.algorithm.capacity) this.#remove(slot);
    }
  }

  /** A store for another quota, in which each key has already used what it had used here. */
  changedTo(algorithm: Algorithm, maxBytes: number, now: number): LocalStore {
    const store = new LocalStore(algorithm, maxBytes, this.#seeds);
    store.evicted = this.evicted;
    for (let slot = 0; slot < this.size; slot++) {
      const used = this.algorithm.capacity - this.#remaining(slot, now);
      if (used <= 0) continue;
      store.#table.seek(this.#table, slot);
      const added = store.#add(now);
      carryOver(algorithm, store.#cells, store.#at(added), now, used);
      store.#used(added, this.#table.isMarked(slot), now);
    }
    return store;
  }

  get #cells(): Float64Array {
    return this.#arena === undefined ? this.#table.cells : this.#arena.cells;
  }

  #at(slot: number): number {
    return this.#arena === undefined ? this.#table.at(slot) : this.#arena.at(slot);
  }

  #add(now: number): number {
    if (this.size === this.#table.maxSize) this.#evict(now);
    else this.sweep(now, 2);
    const slot = this.#table.add();
    this.#arena?.grow(slot, 2 * this.algorithm.width);
    return slot;
  }

  #used(slot: number, refused: boolean, now: number): void {
    this.#table.mark(slot, refused);
    if (this.#arena !== undefined) this.#makeRoom(this.#arena, slot, now);
  }

  /** A block always has room for the spends of one more instant, so the algorithms never ask for any. */
  #makeRoom(arena: Arena, slot: number, now: number): void {
    const length = arena.lengthOf(slot);
    if (this.algorithm.nextWidth!(arena.cells, arena.at(slot)) > length) {
      arena.grow(slot, Math.min(2 * length, this.algorithm.maxWidth));
    }
    while (arena.full && this.size > 1) this.#evict(now);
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
    this.#remove(chosen);
  }

  #remove(slot: number): void {
    this.#arena?.free(slot);
    this.#table.remove(slot);
    this.#arena?.trim();
  }

  #nextSlot(): number {
    return (this.#hand = this.#hand + 1 < this.size ? this.#hand + 1 : 0);
  }

  #remaining(slot: number, now: number): number {
    return this.algorithm.remaining(this.#cells, this.#at(slot), now);
  }
}
