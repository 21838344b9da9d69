import type { Clock } from '../base/clock.ts';
import type { Random } from '../base/random.ts';
import { DEFAULT_MAX_MEMORY_BYTES, LocalStore } from './local-store.ts';
import { BLOCK } from './parts.ts';
import { algorithmFor, type Quota, signatureOf, timeFor } from './quota.ts';
import type { Verdict } from './verdict.ts';

export const WHEN_DOWN = ['local', 'open', 'closed'] as const;
export type WhenDown = (typeof WHEN_DOWN)[number];

export interface LimiterSettings {
  /** Processes share counts when they use the same name. */
  readonly name: string;
  readonly quota: Quota;
  /** A key that is refused is then refused for this long. */
  readonly blockForMs?: number | undefined;
  /** Tokens are often given back, so a shared limit does not take one refusal to mean another. */
  readonly refundable?: boolean | undefined;
  readonly maxMemoryBytes?: number | undefined;
  /** What a shared limit does while its counts are out of reach. Default `local`: it enforces its share. */
  readonly whenDown?: WhenDown | undefined;
}

/** One quota for many keys, wherever its counts are kept. Costs are whole numbers. */
export interface Limiter {
  /** Keys held in this process, and those that were forgotten early for want of room. */
  readonly keys: number;
  readonly evicted: number;
  /** The promise never rejects. */
  take(key: string, cost: number): Verdict | Promise<Verdict>;
  /** The refusal that `take` would give, if that is known without asking anyone. It spends nothing. */
  refusal(key: string, cost: number): Verdict | undefined;
  /** Undoes the key's latest spending, as far as it still counts. */
  refund(key: string, cost: number): void | Promise<void>;
  block(key: string, forMs: number): void | Promise<void>;
  reset(key: string): void | Promise<void>;
  /** Each key keeps what it has used. */
  update(settings: LimiterSettings): void;
  /** Frees the memory of some idle keys. */
  sweep(): void;
}

const SWEEP_KEYS = 20_000;

export class LocalLimiter implements Limiter {
  readonly #clock: Pick<Clock, 'now' | 'wallNow'>;
  #store: LocalStore;
  #settings: LimiterSettings;

  constructor(settings: LimiterSettings, clock: Pick<Clock, 'now' | 'wallNow'>, random: Random) {
    this.#clock = clock;
    this.#settings = settings;
    this.#store = new LocalStore(algorithmFor(settings.quota), maxBytesOf(settings), random);
  }

  get keys(): number {
    return this.#store.size;
  }

  get evicted(): number {
    return this.#store.evicted;
  }

  get capacity(): number {
    return this.#store.algorithm.capacity;
  }

  take(key: string, cost: number): Verdict {
    return this.#store.take(key, this.#now(), cost, true, this.#settings.blockForMs);
  }

  refusal(key: string, cost: number): Verdict | undefined {
    const now = this.#now();
    const verdict = this.#store.take(key, now, cost, false);
    if (verdict.allowed) return undefined;
    // It is the request's answer, so it begins a lock-out as any other refusal does.
    const { blockForMs } = this.#settings;
    return blockForMs ? this.#store.take(key, now, cost, true, blockForMs) : verdict;
  }

  refund(key: string, cost: number): void {
    this.#store.refund(key, this.#now(), cost);
  }

  block(key: string, forMs: number): void {
    this.#store.claim(key, this.#now(), [forMs, BLOCK]);
  }

  reset(key: string): void {
    this.#store.reset(key);
  }

  update(settings: LimiterSettings): void {
    const old = this.#settings;
    this.#settings = settings;
    if (signatureOf(settings.quota) === signatureOf(old.quota) && maxBytesOf(settings) === maxBytesOf(old)) return;
    this.#store = this.#store.changedTo(algorithmFor(settings.quota), maxBytesOf(settings), (algorithm) =>
      timeFor(algorithm, this.#clock),
    );
  }

  sweep(): void {
    this.#store.sweep(this.#now(), SWEEP_KEYS);
  }

  #now(): number {
    return timeFor(this.#store.algorithm, this.#clock);
  }
}

export function maxBytesOf(settings: Pick<LimiterSettings, 'maxMemoryBytes'>): number {
  return settings.maxMemoryBytes ?? DEFAULT_MAX_MEMORY_BYTES;
}
