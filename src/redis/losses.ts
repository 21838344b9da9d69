import type { Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import type { RedisClient } from './client.ts';

/** The setting can be changed while Redis runs. */
const ASK_EVERY_MS = 1000;

/** Tells a count that Redis lost from one that someone deleted. */
export class Losses {
  readonly #where: string;
  readonly #reporter: Reporter;
  #connectedAt = -Infinity;
  #evicts = Promise.resolve(false);
  #askedAt = -Infinity;
  #warned = false;

  constructor(where: string, reporter: Reporter) {
    this.#where = where;
    this.#reporter = reporter;
  }

  noteConnected(): void {
    this.#connectedAt = backgroundClock.now();
  }

  /** Whether Redis may have restarted, or may have evicted a key, since it last told of it. It never rejects. */
  async couldHaveLost(client: RedisClient, heardAt: number): Promise<boolean> {
    if (heardAt < Math.floor(this.#connectedAt)) return true;
    const now = backgroundClock.now();
    if (now > this.#askedAt + ASK_EVERY_MS) {
      this.#askedAt = now;
      this.#evicts = this.#ask(client);
    }
    return this.#evicts;
  }

  async #ask(client: RedisClient): Promise<boolean> {
    const info = await client.info('memory').catch(() => '');
    const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? 'not known';
    if (policy === 'noeviction') return false;
    if (!this.#warned) {
      const message =
        `Redis at ${this.#where} lost a rate limit's count, and its maxmemory-policy is ${policy}. Instances put back ` +
        'the counts that they know. To keep them all, set it to noeviction, or give the limits a Redis of their own.';
      this.#reporter.log('warn', 'redis-evicts', message);
    }
    return (this.#warned = true);
  }
}
