/** A binary heap. The item with the least `key` comes first, and among equals the least `order`. */
export class Heap<Item extends { readonly key: number; readonly order: number }> {
  #items: Item[] = [];

  get size(): number {
    return this.#items.length;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  push(item: Item): void {
    const items = this.#items;
    let index = items.length;
    for (let parent; index > 0 && precedes(item, items[(parent = (index - 1) >> 1)]!); index = parent) {
      items[index] = items[parent]!;
    }
    items[index] = item;
  }

  removeFirst(): void {
    const items = this.#items;
    const last = items.pop();
    if (!last || items.length === 0) return;
    let index = 0;
    for (let child; (child = 2 * index + 1) < items.length; index = child) {
      if (child + 1 < items.length && precedes(items[child + 1]!, items[child]!)) child++;
      if (!precedes(items[child]!, last)) break;
      items[index] = items[child]!;
    }
    items[index] = last;
  }

  retain(wanted: (item: Item) => boolean): void {
    // A sorted array is a heap.
    this.#items = this.#items.filter(wanted).sort((a, b) => (precedes(a, b) ? -1 : 1));
  }
}

function precedes(a: { key: number; order: number }, b: { key: number; order: number }): boolean {
  return a.key < b.key || (a.key === b.key && a.order < b.order);
}
