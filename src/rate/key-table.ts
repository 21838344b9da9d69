import type { Random } from '../base/random.ts';

/** A slot starts with four 32-bit words, which take the room of two numbers. Its owner's numbers follow. */
const HIGH = 0;
const LOW = 1;
const NEXT = 2;
const MARK = 3;
const HEADER = 2;
const FIRST_SLOTS = 16;

/**
 * A hash table from keys to a few numbers each, in typed arrays that the garbage collector never walks. It keeps a
 * seeded 64-bit fingerprint in place of each key, so a key's length costs no memory and an API key is never retained.
 * Slots are dense, from 0 to `size`, and removing one moves the last into its place.
 */
export class KeyTable {
  size = 0;
  /** Replaced whenever the table grows or shrinks. */
  cells = new Float64Array(0);
  readonly maxSize: number;
  readonly #stride: number;
  readonly #seeds: Int32Array;
  #words = new Int32Array(0);
  /** The first slot of each chain, or -1. */
  #heads = new Int32Array(0);
  /** The fingerprint that `find` last looked for. */
  readonly #sought = new Int32Array(2);

  /** Two tables with the same `seeds` can pass keys to each other. */
  constructor(width: number, maxBytes: number, seeds: Int32Array) {
    this.#seeds = seeds;
    this.#stride = HEADER + width;
    // Each slot has two chain heads at most.
    this.maxSize = Math.max(FIRST_SLOTS, Math.floor(maxBytes / (8 * this.#stride + 8)));
    this.#resize(FIRST_SLOTS);
  }

  /** Where a slot's numbers start in `cells`. */
  at(slot: number): number {
    return slot * this.#stride + HEADER;
  }

  /** The key's slot, or -1. */
  find(key: string): number {
    let high = this.#seeds[0]!;
    let low = this.#seeds[1]! ^ key.length;
    for (let index = key.length - 1; index >= 0; index -= 2) {
      const pair = key.charCodeAt(index) | (index > 0 ? key.charCodeAt(index - 1) << 16 : 0);
      high = Math.imul(high ^ pair, 0x9e3779b1);
      high ^= high >>> 15;
      low = Math.imul(((low << 13) | (low >>> 19)) + high, 0x85ebca6b);
    }
    low ^= low >>> 16;
    const words = this.#words;
    let slot = this.#heads[low & (this.#heads.length - 1)]!;
    while (slot >= 0) {
      const word = this.#word(slot);
      if (words[word + HIGH] === high && words[word + LOW] === low) return slot;
      slot = words[word + NEXT]!;
    }
    this.#sought[HIGH] = high;
    this.#sought[LOW] = low;
    return -1;
  }

  /** Makes the key in another table's slot the one that `add` will add. */
  seek(other: KeyTable, slot: number): void {
    this.#sought[HIGH] = other.#words[other.#word(slot) + HIGH]!;
    this.#sought[LOW] = other.#words[other.#word(slot) + LOW]!;
  }

  /** Gives a slot of zeros to the key that `find` last missed. The table must be under its `maxSize`. */
  add(): number {
    if (this.size * this.#stride === this.cells.length) this.#resize(Math.min(this.maxSize, (this.size * 1.5) | 0));
    const slot = this.size++;
    this.#words[this.#word(slot) + HIGH] = this.#sought[HIGH]!;
    this.#words[this.#word(slot) + LOW] = this.#sought[LOW]!;
    this.#link(slot);
    return slot;
  }

  remove(slot: number): void {
    const last = --this.size;
    const words = this.#words;
    this.#unlink(slot);
    if (slot !== last) this.#unlink(last);
    for (let index = 0; index < 2 * this.#stride; index++) {
      words[this.#word(slot) + index] = words[this.#word(last) + index]!;
      words[this.#word(last) + index] = 0;
    }
    if (slot !== last) this.#link(slot);
    if (last > FIRST_SLOTS && last * this.#stride * 8 < this.cells.length) this.#resize(last * 2);
  }

  /** The slots in use. It is a view, and not a copy. */
  save(): Float64Array {
    return this.cells.subarray(0, this.size * this.#stride);
  }

  /** Takes the slots of a table with the same width and seeds. */
  load(saved: Float64Array): void {
    this.size = saved.length / this.#stride;
    this.#words = new Int32Array(saved.slice().buffer);
    this.#resize(Math.max(FIRST_SLOTS, this.size));
  }

  isMarked(slot: number): boolean {
    return this.#words[this.#word(slot) + MARK] === 1;
  }

  mark(slot: number, marked: boolean): void {
    this.#words[this.#word(slot) + MARK] = marked ? 1 : 0;
  }

  #word(slot: number): number {
    return 2 * this.#stride * slot;
  }

  #chain(slot: number): number {
    return this.#words[this.#word(slot) + LOW]! & (this.#heads.length - 1);
  }

  #link(slot: number): void {
    const chain = this.#chain(slot);
    this.#words[this.#word(slot) + NEXT] = this.#heads[chain]!;
    this.#heads[chain] = slot;
  }

  #unlink(slot: number): void {
    const chain = this.#chain(slot);
    const next = this.#words[this.#word(slot) + NEXT]!;
    let before = this.#heads[chain]!;
    if (before === slot) {
      this.#heads[chain] = next;
      return;
    }
    while (this.#words[this.#word(before) + NEXT] !== slot) before = this.#words[this.#word(before) + NEXT]!;
    this.#words[this.#word(before) + NEXT] = next;
  }

  #resize(slots: number): void {
    const used = this.#words.subarray(0, this.#word(this.size));
    this.cells = new Float64Array(slots * this.#stride);
    this.#words = new Int32Array(this.cells.buffer);
    this.#words.set(used);
    this.#heads = new Int32Array(2 ** Math.ceil(Math.log2(slots))).fill(-1);
    for (let slot = 0; slot < this.size; slot++) this.#link(slot);
  }
}

export function newSeeds(random: Random): Int32Array {
  return Int32Array.of(random() * 2 ** 32, random() * 2 ** 32);
}
