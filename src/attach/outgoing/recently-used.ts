/** A crawler calls millions of hosts. Calls in flight keep the queue that they have, so dropping one loses no slot. */
const MOST_ENTRIES = 1000;

/** A table that drops its least recently used entry when it is full. */
export class RecentlyUsed<Value> {
  readonly #entries = new Map<string, Value>();
  #newestKey: string | undefined;
  #newest: Value | undefined;

  get(key: string): Value | undefined {
    if (key === this.#newestKey) return this.#newest;
    const value = this.#entries.get(key);
    return value === undefined ? undefined : this.set(key, value);
  }

  values(): Iterable<Value> {
    return this.#entries.values();
  }

  set(key: string, value: Value): Value {
    const entries = this.#entries;
    // A Map keeps its keys in the order of their insertion.
    entries.delete(key);
    if (entries.size >= MOST_ENTRIES) entries.delete(entries.keys().next().value!);
    entries.set(key, value);
    this.#newestKey = key;
    return (this.#newest = value);
  }
}
