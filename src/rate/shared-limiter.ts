import type { Clock } from '../base/clock.ts';
import type { Random } from '../base/random.ts';
import type { Ledger } from './ledger.ts';
import { type Limiter, type LimiterSettings, LocalLimiter, maxBytesOf } from './limiter.ts';
import { algorithmFor, shareOf, signatureOf } from './quota.ts';
import { type SharedContext, SharedKey } from './shared-key.ts';
import type { Verdict } from './verdict.ts';

/** Keys are kept in two generations of this size. One that goes unused for a whole generation is dropped. */
const GENERATION_KEYS = 10_000;
const LONGEST_KEY = 128;
const CLOSED: Verdict = {
  allowed: false,
  remaining: 0,
  retryAfterMs: 1000,
  resetMs: 1000,
  waitMs: 0,
  unavailable: true,
};

/** A limit whose counts are in a ledger. It answers at once from a lease, a known refusal or its fallback. */
export class SharedLimiter implements Limiter {
  readonly #ledger: Ledger;
  readonly #clock: Pick<Clock, 'now'>;
  readonly #share: LocalLimiter;
  #instances = 1;
  #settings: LimiterSettings;
  #context: SharedContext;
  #young = new Map<string, SharedKey>();
  #old = new Map<string, SharedKey>();

  constructor(settings: LimiterSettings, ledger: Ledger, clock: Pick<Clock, 'now'>, random: Random) {
    this.#ledger = ledger;
    this.#clock = clock;
    this.#settings = settings;
    this.#share = new LocalLimiter(settings, clock, random);
    this.#context = this.#contextFor(settings);
  }

  get keys(): number {
    return Math.max(this.#young.size + this.#old.size, this.#share.keys);
  }

  get evicted(): number {
    return this.#share.evicted;
  }

  take(key: string, cost: number): Verdict | Promise<Verdict> {
    return this.#entry(key).take(this.#now(), cost);
  }

  refusal(key: string, cost: number): Verdict | undefined {
    const short = this.#shorten(key);
    return (this.#young.get(short) ?? this.#old.get(short))?.refusal(this.#now(), cost);
  }

  giveBack(key: string, cost: number): void {
    this.#entry(key).giveBack(this.#now(), cost);
  }

  async reset(key: string): Promise<void> {
    const short = this.#shorten(key);
    await this.#ledger.reset(this.#context.limit, short);
    this.#young.delete(short);
    this.#old.delete(short);
    this.#share.reset(short);
  }

  update(settings: LimiterSettings): void {
    this.#settings = settings;
    this.#updateShare(this.#countInstances());
    const { signature, maxMemoryBytes } = this.#context.limit;
    if (signatureOf(settings.quota) === signature && maxBytesOf(settings) === maxMemoryBytes) return;
    this.#context = this.#contextFor(settings);
    this.#young = new Map();
    this.#old = new Map();
  }

  sweep(): void {
    this.#share.sweep();
  }

  #entry(key: string): SharedKey {
    const short = this.#shorten(key);
    let entry = this.#young.get(short);
    if (entry !== undefined) return entry;
    entry = this.#old.get(short) ?? new SharedKey(this.#context, short);
    if (this.#young.size >= GENERATION_KEYS) {
      this.#old = this.#young;
      this.#young = new Map();
    }
    this.#young.set(short, entry);
    return entry;
  }

  #shorten(key: string): string {
    return key.length > LONGEST_KEY ? this.#ledger.digest(key) : key;
  }

  #contextFor(settings: LimiterSettings): SharedContext {
    const { name, quota } = settings;
    const maxMemoryBytes = maxBytesOf(settings);
    return {
      limit: { name, quota, signature: signatureOf(quota), algorithm: algorithmFor(quota), maxMemoryBytes },
      ledger: this.#ledger,
      clock: this.#clock,
      fallBack: (key, cost) => this.#fallBack(key, cost),
    };
  }

  #fallBack(key: string, cost: number): Verdict {
    const { capacity } = this.#context.limit.algorithm;
    this.#ledger.fallbacks++;
    if (this.#settings.whenDown === 'closed') return CLOSED;
    if (this.#settings.whenDown === 'open') {
      return { allowed: true, remaining: capacity, retryAfterMs: 0, resetMs: 0, waitMs: 0, unavailable: false };
    }
    const instances = this.#countInstances();
    if (instances !== this.#instances) this.#updateShare(instances);
    // A cost that fits the whole quota must still be able to pass, so it takes the whole share.
    return this.#share.take(key, cost <= capacity ? Math.min(cost, this.#share.capacity) : cost);
  }

  /** A quota that changes during an outage is new to the ledger, and must not forget who shares it. */
  #countInstances(): number {
    return this.#ledger.instances(this.#context.limit) ?? this.#instances;
  }

  #updateShare(instances: number): void {
    this.#instances = instances;
    this.#share.update({ ...this.#settings, quota: shareOf(this.#settings.quota, instances) });
  }

  #now(): number {
    return Math.floor(this.#clock.now());
  }
}
