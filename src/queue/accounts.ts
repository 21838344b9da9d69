import { clamp } from '../base/clamp.ts';
import type { Cutoff } from './turns.ts';

/**
 * What one person's browsing takes, in requests of mean cost: a large page at once, and then a few a second. On a slow
 * service it is less: a second of its capacity at once, and then a fiftieth.
 */
const LIGHT = { burst: 64, leastBurst: 16, burstMs: 1000, perMs: 0.004, share: 0.02 };
/** Of callers, between this many and twice as many of the latest are remembered. */
const GENERATION = 10_000;

/** What a queue remembers of one caller or visitor. */
export class Account {
  /** Whether it has asked for no more than one person would. */
  light = true;
  servedAt = -Infinity;
  /** For the visitors behind it. */
  cutoff: Cutoff | undefined = undefined;
  #spent = 0;
  #chargedAt = 0;

  /** A leaky bucket. Refused requests count too, so asking more never gains more. */
  charge(requests: number, now: number, intervalMs: number): void {
    const burst = clamp(LIGHT.burstMs / intervalMs, LIGHT.leastBurst, LIGHT.burst);
    const leaked = (now - this.#chargedAt) * Math.min(LIGHT.perMs, LIGHT.share / intervalMs);
    this.#spent = Math.min(Math.max(0, this.#spent - leaked) + requests, burst + LIGHT.leastBurst);
    this.#chargedAt = now;
    this.light = this.#spent <= burst;
  }
}

export class Accounts {
  #recent = new Map<number, Account>();
  #earlier = new Map<number, Account>();

  of(id: number): Account {
    let account = this.#recent.get(id);
    if (account) return account;
    account = this.#earlier.get(id) ?? new Account();
    if (this.#recent.size >= GENERATION) [this.#earlier, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(id, account);
    return account;
  }
}
