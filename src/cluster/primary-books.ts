import type { Clock } from '../base/clock.ts';
import type { LedgerLimit, Parts } from '../rate/ledger.ts';
import { LocalStore } from '../rate/local-store.ts';
import { algorithmFor } from '../rate/quota.ts';

export const CLAIMS = 'claims';
export const RESET = 'reset';

export type WireLimit = Omit<LedgerLimit, 'algorithm'>;

export interface ClaimsQuestion {
  readonly limits: readonly WireLimit[];
  readonly claims: readonly (readonly [limit: number, key: string, parts: Parts])[];
}

export interface ClaimsReply {
  readonly now: number;
  readonly states: readonly number[][];
}

interface Book {
  readonly name: string;
  readonly store: LocalStore;
  usedAt: number;
}

const TIDY_EVERY_MS = 10_000;

/** The counts of a cluster's limits, kept in its primary. Workers name their quotas, so it needs no policy. */
export class PrimaryBooks {
  /** By name and quota. While a reload spreads, workers use the old quota and the new one side by side. */
  readonly #books = new Map<string, Book>();
  readonly #latest = new Map<string, Book>();
  readonly #clock: Pick<Clock, 'now'>;
  #tidiedAt = 0;

  constructor(clock: Pick<Clock, 'now'>) {
    this.#clock = clock;
  }

  claim({ limits, claims }: ClaimsQuestion): ClaimsReply {
    const now = Math.floor(this.#clock.now());
    if (now > this.#tidiedAt + TIDY_EVERY_MS) this.#tidy(now);
    const stores = limits.map((limit) => this.#storeOf(limit, now));
    return { now, states: claims.map(([limit, key, parts]) => stores[limit]!.claim(key, now, parts)) };
  }

  reset({ name, key }: { name: string; key: string }): void {
    for (const book of this.#books.values()) if (book.name === name) book.store.reset(key);
  }

  #storeOf({ name, signature, quota, maxMemoryBytes }: WireLimit, now: number): LocalStore {
    const id = `${signature} ${maxMemoryBytes} ${name}`;
    const latest = this.#latest.get(name);
    let book = this.#books.get(id);
    if (book === undefined || (book !== latest && now > book.usedAt + TIDY_EVERY_MS)) {
      const algorithm = algorithmFor(quota);
      const store =
        latest?.store.changedTo(algorithm, maxMemoryBytes, now) ??
        new LocalStore(algorithm, maxMemoryBytes, Math.random);
      this.#books.set(id, (book = { name, store, usedAt: now }));
    }
    this.#latest.set(name, book);
    book.usedAt = now;
    return book.store;
  }

  #tidy(now: number): void {
    this.#tidiedAt = now;
    for (const [id, book] of this.#books) {
      const isLatest = this.#latest.get(book.name) === book;
      if (now <= book.usedAt + (isLatest ? book.store.algorithm.memoryMs : TIDY_EVERY_MS)) continue;
      this.#books.delete(id);
      if (isLatest) this.#latest.delete(book.name);
    }
  }
}
