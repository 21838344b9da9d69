import type { Clock } from '../base/clock.ts';
import type { LedgerLimit, Standing } from '../rate/ledger.ts';
import { LocalStore, type SavedStore } from '../rate/local-store.ts';
import { lifetimeMs, type Parts } from '../rate/parts.ts';
import { algorithmFor, type Quota, timeFor } from '../rate/quota.ts';

export const CLAIMS = 'claims';
export const RESET = 'reset';

export type WireLimit = Omit<LedgerLimit, 'algorithm'>;

export interface ClaimsQuestion {
  readonly limits: readonly WireLimit[];
  readonly claims: readonly (readonly [limit: number, key: string, parts: Parts])[];
}

export type ClaimsReply = readonly Standing[];

interface Book {
  readonly name: string;
  readonly quota: Quota;
  readonly store: LocalStore;
  readonly maxBytes: number;
  usedAt: number;
  /** When a worker last asked for that much memory. Workers can differ on it for a while. */
  sizedAt: number;
  /** Until then it may hold a count or a block. */
  neededUntil: number;
}

export interface SavedBook extends Omit<Book, 'store'> {
  readonly id: string;
  readonly store: SavedStore;
}

const TIDY_EVERY_MS = 10_000;

/** The counts of a cluster's limits, kept in its primary. Workers name their quotas, so it needs no policy. */
export class PrimaryBooks {
  /** By name and quota. While a reload spreads, workers use the old quota and the new one side by side. */
  readonly #books = new Map<string, Book>();
  readonly #latest = new Map<string, Book>();
  readonly #clock: Pick<Clock, 'now' | 'wallNow'>;
  #tidiedAt = 0;

  constructor(clock: Pick<Clock, 'now' | 'wallNow'>) {
    this.#clock = clock;
  }

  claim({ limits, claims }: ClaimsQuestion): ClaimsReply {
    const now = Math.floor(this.#clock.now());
    if (now > this.#tidiedAt + TIDY_EVERY_MS) this.#tidy(now);
    const books = limits.map((limit) => this.#bookOf(limit, now));
    const times = books.map(({ store }) => timeFor(store.algorithm, this.#clock));
    return claims.map(([limit, key, parts]) => {
      const book = books[limit]!;
      book.neededUntil = Math.max(book.neededUntil, now + 1 + lifetimeMs(book.store.algorithm, parts));
      return { state: book.store.claim(key, times[limit]!, parts), now: times[limit]! };
    });
  }

  reset({ name, key }: { name: string; key: string }): void {
    for (const book of this.#books.values()) if (book.name === name) book.store.reset(key);
  }

  /** The book of each name's latest quota. */
  save(): SavedBook[] {
    const latest = [...this.#books].filter(([, book]) => this.#latest.get(book.name) === book);
    return latest.map(([id, book]) => ({ ...book, id, store: book.store.save() }));
  }

  /** Takes the books of a primary that had the same clock. */
  load(saved: readonly SavedBook[]): void {
    for (const { id, store, ...rest } of saved) {
      const book = { ...rest, store: LocalStore.load(algorithmFor(rest.quota), rest.maxBytes, store) };
      this.#books.set(id, book);
      this.#latest.set(book.name, book);
    }
  }

  #bookOf({ name, signature, quota, maxMemoryBytes }: WireLimit, now: number): Book {
    const id = `${signature} ${name}`;
    const latest = this.#latest.get(name);
    let book = this.#books.get(id);
    if (book?.maxBytes === maxMemoryBytes) book.sizedAt = now;
    if (
      book === undefined ||
      now > TIDY_EVERY_MS + (book === latest ? book.sizedAt : Math.min(book.sizedAt, book.usedAt))
    ) {
      const algorithm = algorithmFor(quota);
      const store =
        latest?.store.changedTo(algorithm, maxMemoryBytes, (each) => timeFor(each, this.#clock)) ??
        new LocalStore(algorithm, maxMemoryBytes, Math.random);
      const neededUntil = latest?.neededUntil ?? now;
      book = { name, quota, store, maxBytes: maxMemoryBytes, usedAt: now, sizedAt: now, neededUntil };
      this.#books.set(id, book);
    }
    this.#latest.set(name, book);
    book.usedAt = now;
    return book;
  }

  #tidy(now: number): void {
    this.#tidiedAt = now;
    for (const [id, book] of this.#books) {
      const isLatest = this.#latest.get(book.name) === book;
      if (now <= (isLatest ? book.neededUntil : book.usedAt + TIDY_EVERY_MS)) continue;
      this.#books.delete(id);
      if (isLatest) this.#latest.delete(book.name);
    }
  }
}
