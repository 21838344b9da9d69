import type { Random } from '../base/random.ts';
import { type Algorithm, type Cells, newState } from './algorithm.ts';

/** A slot starts with four 32-bit words, which take the room of two numbers. The key's state follows. */
const HIGH = 0;
const LOW = 1;
const NEXT = 2;
const MARK = 3;
const HEADER = 2;
/** A state that can grow wider than this gets an array of its own. */
const WIDEST_INLINE = 18;
const FIRST_SLOTS = 16;

/**
 * A hash table from keys to states, in typed arrays that the garbage collector never walks. It keeps a seeded 64-bit
 * fingerprint in place of each key, so a key's length costs no memory and an API key is never retained.
 * Slots are dense, from 0 to `size`, and removing one moves the last into its place.
 */
export class KeyTable {
  size = 0;
  readonly #algorithm: Algorithm;
  readonly #stride: number;
  readonly #maxSlots: number;
  readonly #maxArrayBytes: number;
  readonly #seeds: Int32Array;
  readonly #arrays: number[][] | undefined;
  #arrayBytes = 0;
  #cells = new Float64Array(0);
  #words = new Int32Array(0);
  /** The first slot of each chain, or -1. */
  #heads = new Int32Array(0);
  /** The fingerprint that `find` last looked for. A typed array, since 32-bit fields would be boxed. */
  readonly #sought = new Int32Array(2);

  /** Two tables with the same `seeds` can pass keys to each other. */
  constructor(algorithm: Algorithm, maxBytes: number, seeds: Int32Array) {
    const inline = algorithm.maxWidth <= Math.max(algorithm.width, WIDEST_INLINE);
    this.#algorithm = algorithm;
    this.#seeds = seeds;
    this.#arrays = inline ? undefined : [];
    this.#stride = HEADER + (inline ? algorithm.maxWidth : 0);
    this.#maxArrayBytes = inline ? Infinity : maxBytes * 0.75;
    this.#maxSlots = Math.max(FIRST_SLOTS, Math.floor((inline ? maxBytes : maxBytes / 4) / (8 * this.#stride + 8)));
    this.#resize(FIRST_SLOTS);
  }

  get full(): boolean {
    return this.size === this.#maxSlots || this.overweight;
  }

  /** States can grow past the budget after they were added. */
  get overweight(): boolean {
    return this.#arrayBytes > this.#maxArrayBytes;
  }

  /** The key's slot, or -1. */
  find(key: string): number {
    let high = this.#seeds[0]!;
    let low = this.#seeds[1]! ^ key.length;
    for (let index = 0; index < key.length; index++) {
      high = Math.imul(high ^ key.charCodeAt(index), 0x9e3779b1);
      high ^= high >>> 15;
      low = Math.imul(((low << 13) | (low >>> 19)) + high, 0x85ebca6b);
    }
    low ^= low >>> 16;
    this.#sought[HIGH] = high;
    this.#sought[LOW] = low;
    const words = this.#words;
    let slot = this.#heads[low & (this.#heads.length - 1)]!;
    while (slot >= 0) {
      const word = 2 * this.#stride * slot;
      if (words[word + HIGH] === high && words[word + LOW] === low) break;
      slot = words[word + NEXT]!;
    }
    return slot;
  }

  /** Gives a new state to the key that `find` just missed. The table must not be full. */
  add(): number {
    if (this.size * this.#stride === this.#cells.length) this.#resize(Math.min(this.#maxSlots, (this.size * 1.5) | 0));
    const slot = this.size++;
    this.#words[this.#word(slot) + HIGH] = this.#sought[HIGH]!;
    this.#words[this.#word(slot) + LOW] = this.#sought[LOW]!;
    this.#link(slot);
    if (this.#arrays) {
      this.#arrays.push(newState(this.#algorithm));
      this.#arrayBytes += this.#bytesOf(this.#algorithm.width);
    }
    return slot;
  }

  /** Gives a new state to the key in another table's slot. */
  addFrom(other: KeyTable, slot: number): number {
    this.#sought[HIGH] = other.#words[other.#word(slot) + HIGH]!;
    this.#sought[LOW] = other.#words[other.#word(slot) + LOW]!;
    return this.add();
  }

  remove(slot: number): void {
    const last = --this.size;
    const stride = this.#stride;
    this.#unlink(slot);
    if (slot !== last) {
      this.#unlink(last);
      for (let index = 0; index < 2 * stride; index++) {
        this.#words[this.#word(slot) + index] = this.#words[this.#word(last) + index]!;
      }
      this.#link(slot);
    }
    for (let index = last * stride; index < (last + 1) * stride; index++) this.#cells[index] = 0;
    if (this.#arrays) {
      this.#arrayBytes -= this.#bytesOf(this.#arrays[slot]!.length);
      this.#arrays[slot] = this.#arrays[last]!;
      this.#arrays.pop();
    }
    if (last > FIRST_SLOTS && last * stride * 8 < this.#cells.length) this.#resize(last * 2);
  }

  cells(slot: number): Cells {
    return this.#arrays === undefined ? this.#cells : this.#arrays[slot]!;
  }

  at(slot: number): number {
    return this.#arrays === undefined ? slot * this.#stride + HEADER : 0;
  }

  copy(slot: number): number[] {
    return this.#arrays?.[slot]!.slice() ?? [...this.#cells.subarray(this.at(slot), (slot + 1) * this.#stride)];
  }

  /** Call it after a spend lengthened a state's own array. */
  grew(fromLength: number, toLength: number): void {
    this.#arrayBytes += this.#bytesOf(toLength) - this.#bytesOf(fromLength);
  }

  isMarked(slot: number): boolean {
    return this.#words[this.#word(slot) + MARK] === 1;
  }

  mark(slot: number, marked: boolean): void {
    this.#words[this.#word(slot) + MARK] = marked ? 1 : 0;
  }

  /** V8 grows an array to one and a half times its length, plus 16. */
  #bytesOf(length: number): number {
    return 64 + 8 * (length === this.#algorithm.width ? length : 1.5 * length + 16);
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
    this.#cells = new Float64Array(slots * this.#stride);
    this.#words = new Int32Array(this.#cells.buffer);
    this.#words.set(used);
    this.#heads = new Int32Array(2 ** Math.ceil(Math.log2(slots))).fill(-1);
    for (let slot = 0; slot < this.size; slot++) this.#link(slot);
  }
}

export function newSeeds(random: Random): Int32Array {
  return Int32Array.of(random() * 2 ** 32, random() * 2 ** 32);
}
