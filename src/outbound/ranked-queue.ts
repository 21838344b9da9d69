import { Chain, type Link } from '../base/chain.ts';
import { PRIORITIES } from '../base/priority.ts';

export interface Ranked<Entry> {
  readonly rank: number;
  /** Set while it is queued. */
  link: Link<Entry> | undefined;
}

/** First come, first served within each class. It has no notion of callers or of time, which gates' queues add. */
export class RankedQueue<Entry extends Ranked<Entry>> {
  length = 0;
  readonly #chains = PRIORITIES.map(() => new Chain<Entry>());

  push(entry: Entry): void {
    entry.link = this.#chains[entry.rank]!.push(entry);
    this.length++;
  }

  /** False if it was not queued. */
  remove(entry: Entry): boolean {
    if (!entry.link) return false;
    this.#chains[entry.rank]!.remove(entry.link);
    entry.link = undefined;
    this.length--;
    return true;
  }

  /** Removes up to `count` entries, the most important first. */
  take(count: number): Entry[] {
    const taken: Entry[] = [];
    for (const chain of this.#chains) {
      while (chain.first && taken.length < count) {
        taken.push(chain.first.item);
        this.remove(chain.first.item);
      }
    }
    return taken;
  }

  /** How many would go before a newcomer of this rank. */
  ahead(rank: number): number {
    return this.#chains.reduce((count, chain, index) => (index <= rank ? count + chain.size : count), 0);
  }

  /** The newest entry of the least important class, if that class is below `rank`. */
  lastBelow(rank: number): Entry | undefined {
    return this.#chains.findLast((chain, index) => index > rank && chain.size > 0)?.last?.item;
  }
}
