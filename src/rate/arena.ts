import type { KeyTable } from './key-table.ts';

/** What an arena keeps in each slot of its table: where the slot's block starts, and its length. */
export const ARENA_SLOT_WIDTH = 2;
const START = 0;
const LENGTH = 1;
/** Blocks may fill this share of the arena. The rest lets many grow between one packing and the next. */
const FULL = 0.75;
/** Packing copies every block to new pages, which is slow, while room that is never used takes no real memory. */
const GROWTH = 4;

/** Blocks of numbers that grow, one for each slot of a table. A block that outgrows its place moves to the end. */
export class Arena {
  /** Replaced whenever the blocks are packed. */
  cells = new Float64Array(0);
  readonly #table: KeyTable;
  readonly #maxLength: number;
  #end = 0;
  #inUse = 0;

  constructor(table: KeyTable, maxBytes: number) {
    this.#table = table;
    this.#maxLength = Math.floor(maxBytes / 8);
  }

  get full(): boolean {
    return this.#inUse > FULL * this.#maxLength;
  }

  at(slot: number): number {
    return this.#table.cells[this.#table.at(slot) + START]! | 0;
  }

  lengthOf(slot: number): number {
    return this.#table.cells[this.#table.at(slot) + LENGTH]! | 0;
  }

  /** Lengthens a slot's block with zeros. A new slot has an empty one. */
  grow(slot: number, length: number): void {
    if (this.#end + length > this.cells.length) this.#pack(length);
    this.#inUse += length - this.lengthOf(slot);
    this.#append(slot, this.cells, length);
  }

  /** Call it before the table removes the slot. */
  free(slot: number): void {
    this.#inUse -= this.lengthOf(slot);
  }

  /** Gives memory back, if most of it is unused. */
  trim(): void {
    if (this.cells.length > 1024 + 16 * this.#inUse) this.#pack(0);
  }

  /** The part in use. It is a view, and not a copy. */
  save(): Float64Array {
    return this.cells.subarray(0, this.#end);
  }

  /** Call it on a new arena, once its table has been loaded. */
  load(saved: Float64Array): void {
    this.cells = saved.slice();
    for (let slot = 0; slot < this.#table.size; slot++) this.#inUse += this.lengthOf(slot);
    this.#pack(0);
  }

  #pack(spare: number): void {
    const from = this.cells;
    const needed = this.#inUse + spare;
    this.cells = new Float64Array(Math.max(needed, Math.min(GROWTH * needed, this.#maxLength)));
    this.#end = 0;
    for (let slot = 0; slot < this.#table.size; slot++) this.#append(slot, from, this.lengthOf(slot));
  }

  #append(slot: number, from: Float64Array, length: number): void {
    const { cells } = this;
    const end = this.#end;
    const start = this.at(slot);
    for (let index = this.lengthOf(slot) - 1; index >= 0; index--) cells[end + index] = from[start + index]!;
    this.#table.cells[this.#table.at(slot) + START] = end;
    this.#table.cells[this.#table.at(slot) + LENGTH] = length;
    this.#end = end + length;
  }
}
