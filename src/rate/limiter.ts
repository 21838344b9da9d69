import type { Clock } from '../base/clock.ts';
import type { Random } from '../base/random.ts';
import { DEFAULT_MAX_MEMORY_BYTES, LocalStore } from './local-store.ts';
import { algorithmFor, type Quota, signatureOf } from './quota.ts';
import type { Verdict } from './verdict.ts';

export const WHEN_DOWN = ['local', 'open', 'closed'] as const;
export type WhenDown = (typeof WHEN_DOWN)[number];

export interface LimiterSettings {
  /** Processes share counts when they use the same name. */
  readonly name: string;
  readonly quota: Quota;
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
  reset(key: string): void | Promise<void>;
  /** Each key keeps what it has used. */
  update(settings: LimiterSettings): void;
  /** Frees the memory of some idle keys. */
  sweep(): void;
}

const SWEEP_KEYS = 20_000;

export class LocalLimiter implements Limiter {
  readonly #clock: Pick<Clock, 'now'>;
  #store: LocalStore;
  #settings: LimiterSettings;

  constructor(settings: LimiterSettings, clock: Pick<Clock, 'now'>, random: Random) {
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
    return this.#store.take(key, this.#now(), cost, true);
  }

  refusal(key: string, cost: number): Verdict | undefined {
    const verdict = this.#store.take(key, this.#now(), cost, false);
    return verdict.allowed ? undefined : verdict;
  }

  reset(key: string): void {
    this.#store.reset(key);
  }

  update(settings: LimiterSettings): void {
    const old = this.#settings;
    this.#settings = settings;
    if (signatureOf(settings.quota) === signatureOf(old.quota) && maxBytesOf(settings) === maxBytesOf(old)) return;
    this.#store = this.#store.changedTo(algorithmFor(settings.quota), maxBytesOf(settings), this.#now());
  }

  sweep(): void {
    this.#store.sweep(this.#now(), SWEEP_KEYS);
  }

  #now(): number {
    return Math.floor(this.#clock.now());
  }
}

export function maxBytesOf(settings: LimiterSettings): number {
  return settings.maxMemoryBytes ?? DEFAULT_MAX_MEMORY_BYTES;
}
