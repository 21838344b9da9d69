import type { Clock } from '../../base/clock.ts';
import type { Random } from '../../base/random.ts';
import type { LimitRule } from '../../policy/policy.ts';
import { parseAllowance, quotaWith } from '../../policy/sections/limits.ts';
import { formatRate } from '../../policy/units.ts';
import { RateLimitFields } from '../../rate/headers.ts';
import type { Ledger } from '../../rate/ledger.ts';
import { type Limiter, type LimiterSettings, LocalLimiter, maxBytesOf } from '../../rate/limiter.ts';
import { type Quota, resolveQuota } from '../../rate/quota.ts';
import { SharedLimiter } from '../../rate/shared-limiter.ts';

/** The callers who have one quota under a limit: those of an override, of a quota that the app gave, or everyone else. */
export interface Tier {
  readonly quota: Quota;
  readonly limiter: Limiter;
  readonly fields: RateLimitFields;
}

export interface TierDependencies {
  readonly clock: Clock;
  readonly random: Random;
}

const MOST_APP_QUOTAS = 256;

/** A limit's tiers. The main one has half of the limit's memory if there are others, which share the rest. */
export class Tiers {
  readonly main: Tier;
  /** Callers who are not limited have none. */
  readonly byOverride: readonly (Tier | undefined)[];
  /** By the name under which processes share its counts. */
  readonly #all = new Map<string, Tier>();
  /** By what the app wrote. */
  readonly #fromApp = new Map<unknown, Tier | undefined>();
  readonly #rule: LimitRule;
  readonly #ledger: Ledger | undefined;
  readonly #dependencies: TierDependencies;
  /** How many tiers besides the main one the memory is divided for. */
  #shares: number;

  /** Each takes over the counts of its namesake in `earlier`. */
  constructor(rule: LimitRule, ledger: Ledger | undefined, dependencies: TierDependencies, earlier: Tiers | undefined) {
    const { name, overrides = [] } = rule;
    const kept = earlier && earlier.#ledger === ledger ? earlier : undefined;
    const keptFromApp = kept ? [...kept.#fromApp.keys()] : [];
    this.#rule = rule;
    this.#ledger = ledger;
    this.#dependencies = dependencies;
    this.#shares = overrides.filter(({ quota }) => quota).length + keptFromApp.length;
    this.main = this.#add(name, resolveQuota(rule), kept);
    this.byOverride = overrides.map(({ quota }, index) => quota && this.#add(`${name}#${index + 1}`, quota, kept));
    for (const allow of keptFromApp) {
      try {
        this.#addFromApp(allow, kept);
      } catch {
        // It does not suit the new algorithm, and is reported if the app gives it again.
      }
    }
  }

  get limiters(): Limiter[] {
    return [...this.#all.values()].map(({ limiter }) => limiter);
  }

  /** For a rate that the app gave, or nothing for `unlimited`. It throws if that is not a rate. */
  fromApp(allow: unknown): Tier | undefined {
    return this.#fromApp.has(allow) ? this.#fromApp.get(allow) : this.#addFromApp(allow, undefined);
  }

  #addFromApp(allow: unknown, kept: Tiers | undefined): Tier | undefined {
    const { name } = this.#rule;
    if (this.#fromApp.size === MOST_APP_QUOTAS) {
      throw new RangeError(`The app has given the limit "${name}" more than ${MOST_APP_QUOTAS} different quotas.`);
    }
    const rate = parseAllowance(allow);
    const tier =
      rate === 'unlimited' ? undefined : this.#add(`${name}@${formatRate(rate)}`, quotaWith(this.#rule, rate), kept);
    this.#fromApp.set(allow, tier);
    return tier;
  }

  #add(name: string, quota: Quota, kept: Tiers | undefined): Tier {
    if (this.#all.has(name)) return this.#all.get(name)!;
    if (this.#all.size > this.#shares) {
      // Doubled, since each division copies every count.
      this.#shares = 2 * this.#all.size;
      for (const [each, tier] of this.#all) tier.limiter.update(this.#settings(each, tier.quota));
    }
    const { clock, random } = this.#dependencies;
    const settings = this.#settings(name, quota);
    let limiter = kept && kept.#all.get(name)?.limiter;
    limiter?.update(settings);
    limiter ??= this.#ledger
      ? new SharedLimiter(settings, this.#ledger, clock, random)
      : new LocalLimiter(settings, clock, random);
    const tier = { quota, limiter, fields: new RateLimitFields(this.#rule.name, quota.allow) };
    this.#all.set(name, tier);
    return tier;
  }

  #settings(name: string, quota: Quota): LimiterSettings {
    const rule = this.#rule;
    const { whenDown, blockForMs, count } = rule;
    const parts = this.#shares === 0 ? 1 : name === rule.name ? 2 : 2 * this.#shares;
    const maxMemoryBytes = Math.ceil(maxBytesOf(rule) / parts);
    return { name, quota, maxMemoryBytes, whenDown, blockForMs, refundable: count !== 'all' };
  }
}
