import type { Random } from '../base/random.ts';
import type { Algorithm } from './algorithm.ts';
import { Arena, ARENA_SLOT_WIDTH } from './arena.ts';
import { KeyTable, newSeeds } from './key-table.ts';
import { available, blockedMs, carryOver, COUNTS, decide, refund, shortCopy, used } from './key-state.ts';
import { blockParts, largestCost, type Parts, settle } from './parts.ts';
import type { Verdict } from './verdict.ts';

export const DEFAULT_MAX_MEMORY_BYTES = 64 * 2 ** 20;

/** A state that can grow wider than this lives in an arena, and takes only the room that it needs. */
const WIDEST_INLINE = 18;
/** A full table forgets the least used of this many keys, and looks further while all of them are blocked. */
const SAMPLE = 4;
const LONGEST_SAMPLE = 256;

export interface SavedStore {
  readonly seeds: Int32Array;
  readonly table: Float64Array;
  readonly arena: Float64Array | undefined;
}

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
    this.#unseen = new Float64Array(COUNTS + algorithm.width);
    if (algorithm.maxWidth <= Math.max(algorithm.width, WIDEST_INLINE)) {
      this.#table = new KeyTable(COUNTS + algorithm.maxWidth, maxBytes, this.#seeds);
    } else {
      this.#table = new KeyTable(ARENA_SLOT_WIDTH, maxBytes / 4, this.#seeds);
      this.#arena = new Arena(this.#table, (maxBytes * 3) / 4);
    }
  }

  get size(): number {
    return this.#table.size;
  }

  /** With `spend` false it only looks, and remembers no new key. */
  take(key: string, now: number, cost: number, spend: boolean, blockForMs = 0): Verdict {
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
      blockForMs,
    );
    if (slot >= 0) this.#used(slot, !verdict.allowed, now);
    return verdict;
  }

  /** Carries out `parts`, and returns a short copy of the key's state from just before them. */
  claim(key: string, now: number, parts: Parts): number[] {
    const found = this.#table.find(key);
    const slot = found < 0 ? this.#add(now) : found;
    const before = shortCopy(this.algorithm, this.#cells, this.#at(slot), now, largestCost(parts));
    this.#used(slot, settle(this.algorithm, this.#cells, this.#at(slot), now, parts), now);
    return before;
  }

  refund(key: string, now: number, cost: number): void {
    const slot = this.#table.find(key);
    if (slot >= 0) refund(this.algorithm, this.#cells, this.#at(slot), now, cost);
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

  /** A store for another quota, in which each key has what it had used here, and its block. Each has its own time. */
  changedTo(algorithm: Algorithm, maxBytes: number, timeOf: (algorithm: Algorithm) => number): LocalStore {
    const store = new LocalStore(algorithm, maxBytes, this.#seeds);
    const [now, storeNow] = [timeOf(this.algorithm), timeOf(algorithm)];
    store.evicted = this.evicted;
    for (let slot = 0; slot < this.size; slot++) {
      if (this.#remaining(slot, now) >= this.algorithm.capacity) continue;
      const at = this.#at(slot);
      store.#table.seek(this.#table, slot);
      const added = store.#add(storeNow);
      carryOver(algorithm, store.#cells, store.#at(added), storeNow, used(this.algorithm, this.#cells, at, now));
      settle(algorithm, store.#cells, store.#at(added), storeNow, blockParts(this.#cells, at, now));
      store.#used(added, this.#table.isMarked(slot), storeNow);
    }
    return store;
  }

  /** Views of its memory, which hold until it next changes. */
  save(): SavedStore {
    return { seeds: this.#seeds, table: this.#table.save(), arena: this.#arena?.save() };
  }

  /** `algorithm` and `maxBytes` must be those of the store that was saved. */
  static load(algorithm: Algorithm, maxBytes: number, { seeds, table, arena }: SavedStore): LocalStore {
    const store = new LocalStore(algorithm, maxBytes, seeds.slice());
    store.#table.load(table);
    if (arena) store.#arena!.load(arena);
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
    this.#arena?.grow(slot, COUNTS + 2 * this.algorithm.width);
    return slot;
  }

  #used(slot: number, refused: boolean, now: number): void {
    this.#table.mark(slot, refused);
    if (this.#arena !== undefined) this.#makeRoom(this.#arena, slot, now);
  }

  /** A block always has room for the spends of one more instant, so the algorithms never ask for any. */
  #makeRoom(arena: Arena, slot: number, now: number): void {
    const length = arena.lengthOf(slot) - COUNTS;
    if (this.algorithm.nextWidth!(arena.cells, arena.at(slot) + COUNTS) > length) {
      arena.grow(slot, COUNTS + Math.min(2 * length, this.algorithm.maxWidth));
    }
    while (arena.full && this.size > 1) this.#evict(now);
  }

  /** Forgets the key that loses least by it. One whose last request was refused, or that is blocked, goes last. */
  #evict(now: number): void {
    const { capacity } = this.algorithm;
    let chosen = 0;
    let best = -Infinity;
    for (let seen = 0; seen < SAMPLE || (best < 0 && seen < LONGEST_SAMPLE); seen++) {
      const slot = this.#nextSlot();
      const remaining = this.#remaining(slot, now);
      const refused = this.#table.isMarked(slot) || blockedMs(this.#cells, this.#at(slot), now) > 0;
      const score = remaining < capacity && refused ? remaining - capacity : remaining;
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
    return available(this.algorithm, this.#cells, this.#at(slot), now);
  }
}
