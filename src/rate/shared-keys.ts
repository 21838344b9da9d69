import { detach } from '../base/detach.ts';
import { type SharedContext, SharedKey } from './shared-key.ts';

/** More would slow the garbage collector, and save few trips. */
const LARGEST_GENERATION = 10_000;
/** What a key with the longest name takes on the heap, and what each number of its state adds, spare room included. */
const KEY_BYTES = 800;
const NUMBER_BYTES = 12;
/** A short copy of a log has fewer numbers than this. */
const ABRIDGED_WIDTH = 40;

/**
 * The keys of a shared limit that this process has used lately, in two generations. One that goes unused for a whole
 * generation is dropped, unless it is spent: that is what an outage or an eviction must not undo.
 */
export class SharedKeys {
  readonly #context: SharedContext;
  readonly #generationSize: number;
  #young = new Map<string, SharedKey>();
  #old = new Map<string, SharedKey>();

  constructor(context: SharedContext, maxBytes: number) {
    const { abridge, width } = context.limit.algorithm;
    const keyBytes = KEY_BYTES + NUMBER_BYTES * (abridge ? ABRIDGED_WIDTH : width);
    this.#context = context;
    // The old generation can be half as large again, with the spent keys that stayed.
    this.#generationSize = Math.min(LARGEST_GENERATION, Math.ceil(maxBytes / keyBytes / 2.5));
  }

  get size(): number {
    return this.#young.size + this.#old.size;
  }

  find(key: string): SharedKey | undefined {
    return this.#young.get(key) ?? this.#old.get(key);
  }

  use(key: string, now: number): SharedKey {
    return this.#young.get(key) ?? this.#renew(this.#old.get(key) ?? new SharedKey(this.#context, detach(key)), now);
  }

  delete(key: string): void {
    this.#young.delete(key);
    this.#old.delete(key);
  }

  #renew(entry: SharedKey, now: number): SharedKey {
    this.#old.delete(entry.key);
    if (this.#young.size >= this.#generationSize) {
      const spent = [...this.#old.values()].filter((each) => each.isSpent(now));
      // Those that have stayed before come last, so a flood of keys that each spend all cannot push them out.
      for (const each of spent.slice(-Math.ceil(this.#generationSize / 2))) this.#young.set(each.key, each);
      this.#old = this.#young;
      this.#young = new Map();
    }
    this.#young.set(entry.key, entry);
    return entry;
  }
}
