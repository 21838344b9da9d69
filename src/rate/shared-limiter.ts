import type { Clock } from '../base/clock.ts';
import type { Random } from '../base/random.ts';
import type { Ledger } from './ledger.ts';
import { type Limiter, type LimiterSettings, LocalLimiter, maxBytesOf } from './limiter.ts';
import { algorithmFor, shareOf, signatureOf } from './quota.ts';
import type { SharedContext } from './shared-key.ts';
import { SharedKeys } from './shared-keys.ts';
import type { Verdict } from './verdict.ts';

const LONGEST_KEY = 128;
const CLOSED: Verdict = {
  allowed: false,
  remaining: 0,
  retryAfterMs: 1000,
  resetMs: 1000,
  waitMs: 0,
  unavailable: true,
};

/**
 * A limit whose counts are in a ledger. It answers at once from a lease, a known refusal or its fallback.
 * Half of its memory is for what it knows of keys, and half for its share during an outage.
 */
export class SharedLimiter implements Limiter {
  readonly #ledger: Ledger;
  readonly #clock: Pick<Clock, 'now' | 'wallNow'>;
  readonly #share: LocalLimiter;
  #instances = 1;
  #context!: SharedContext;
  #keys!: SharedKeys;

  constructor(settings: LimiterSettings, ledger: Ledger, clock: Pick<Clock, 'now' | 'wallNow'>, random: Random) {
    this.#ledger = ledger;
    this.#clock = clock;
    this.#share = new LocalLimiter(shareSettings(settings, 1), clock, random);
    this.#begin(settings);
  }

  get keys(): number {
    return Math.max(this.#keys.size, this.#share.keys);
  }

  get evicted(): number {
    return this.#share.evicted;
  }

  take(key: string, cost: number): Verdict | Promise<Verdict> {
    const now = this.#now();
    return this.#keys.use(this.#shorten(key), now).take(now, cost);
  }

  refusal(key: string, cost: number): Verdict | undefined {
    return this.#keys.find(this.#shorten(key))?.refusal(this.#now(), cost);
  }

  refund(key: string, cost: number): void | Promise<void> {
    const now = this.#now();
    return this.#keys.use(this.#shorten(key), now).refund(now, Math.min(cost, this.#context.limit.algorithm.capacity));
  }

  block(key: string, forMs: number): void | Promise<void> {
    const now = this.#now();
    return this.#keys.use(this.#shorten(key), now).block(now, forMs);
  }

  async reset(key: string): Promise<void> {
    const short = this.#shorten(key);
    await this.#ledger.reset(this.#context.limit, short);
    this.#keys.delete(short);
    this.#share.reset(short);
  }

  update(settings: LimiterSettings): void {
    this.#context.settings = settings;
    this.#updateShare(this.#countInstances());
    const { signature, maxMemoryBytes } = this.#context.limit;
    if (signatureOf(settings.quota) !== signature || maxBytesOf(settings) !== maxMemoryBytes) this.#begin(settings);
  }

  sweep(): void {
    this.#share.sweep();
  }

  #shorten(key: string): string {
    return key.length > LONGEST_KEY ? this.#ledger.digest(key) : key;
  }

  #begin(settings: LimiterSettings): void {
    const { name, quota } = settings;
    const maxMemoryBytes = maxBytesOf(settings);
    this.#context = {
      limit: { name, quota, signature: signatureOf(quota), algorithm: algorithmFor(quota), maxMemoryBytes },
      ledger: this.#ledger,
      clock: this.#clock,
      share: this.#share,
      settings,
      fallBack: (key, cost) => this.#fallBack(key, cost),
    };
    this.#keys = new SharedKeys(this.#context, maxMemoryBytes / 2);
  }

  #fallBack(key: string, cost: number): Verdict {
    const { limit, settings } = this.#context;
    const { capacity } = limit.algorithm;
    if (settings.whenDown === 'closed') return CLOSED;
    if (settings.whenDown === 'open') {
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
    this.#share.update(shareSettings(this.#context.settings, instances));
  }

  #now(): number {
    return Math.floor(this.#clock.now());
  }
}

function shareSettings(settings: LimiterSettings, instances: number): LimiterSettings {
  return { ...settings, quota: shareOf(settings.quota, instances), maxMemoryBytes: maxBytesOf(settings) / 2 };
}
