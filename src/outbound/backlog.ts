import { PRIORITIES } from '../base/priority.ts';

export interface Linked<Entry> {
  readonly rank: number;
  /** Grows with each arrival. */
  readonly sequence: number;
  earlier: Entry | undefined;
  later: Entry | undefined;
}

/** The items that wait for a batch: a list for each class, linked through the entries so that any can leave at once. */
export class Backlog<Entry extends Linked<Entry>> {
  length = 0;
  readonly #oldest: (Entry | undefined)[] = PRIORITIES.map(() => undefined);
  readonly #newest: (Entry | undefined)[] = PRIORITIES.map(() => undefined);

  push(entry: Entry): void {
    const newest = this.#newest[entry.rank];
    entry.earlier = newest;
    if (newest) newest.later = entry;
    else this.#oldest[entry.rank] = entry;
    this.#newest[entry.rank] = entry;
    this.length++;
  }

  has(entry: Entry): boolean {
    return entry.earlier !== undefined || this.#oldest[entry.rank] === entry;
  }

  remove(entry: Entry): void {
    const { earlier, later, rank } = entry;
    if (earlier) earlier.later = later;
    else this.#oldest[rank] = later;
    if (later) later.earlier = earlier;
    else this.#newest[rank] = earlier;
    entry.earlier = entry.later = undefined;
    this.length--;
  }

  /** The newest entry of the least important class. */
  leastImportant(): Entry | undefined {
    return this.#newest.findLast((entry) => entry !== undefined);
  }

  /** Removes the `count` most important entries, and returns them in their order of arrival. */
  take(count: number): Entry[] {
    const taken: Entry[] = [];
    for (let rank = 0; rank < PRIORITIES.length; rank++) {
      for (let entry = this.#oldest[rank]; entry && taken.length < count; entry = this.#oldest[rank]) {
        this.remove(entry);
        taken.push(entry);
      }
    }
    if (taken[0]?.rank !== taken.at(-1)?.rank) taken.sort((a, b) => a.sequence - b.sequence);
    return taken;
  }
}
