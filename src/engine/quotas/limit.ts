import type { Clock } from '../../base/clock.ts';
import type { Random } from '../../base/random.ts';
import type { RequestFacts } from '../../base/request.ts';
import type { Ipaddr } from '../../policy/addresses.ts';
import { type Identity, keyOfValue } from '../../policy/identity.ts';
import type { LimitRule, Policy } from '../../policy/policy.ts';
import type { ValueSource } from '../../policy/request-values.ts';
import { RouteNames } from '../../policy/route-names.ts';
import { type Resolution, Router } from '../../policy/router.ts';
import type { CostRule } from '../../policy/sections/limits.ts';
import { RateLimitFields } from '../../rate/headers.ts';
import type { Ledger } from '../../rate/ledger.ts';
import { type Limiter, LocalLimiter } from '../../rate/limiter.ts';
import type { Quota } from '../../rate/quota.ts';
import { SharedLimiter } from '../../rate/shared-limiter.ts';
import type { Verdict } from '../../rate/verdict.ts';
import { Overrides } from './overrides.ts';

export interface LimitDependencies {
  readonly clock: Clock;
  readonly random: Random;
  readonly ipaddr: () => Ipaddr;
}

/** The callers who have one quota under a limit: those of an override, or everyone else. */
export interface Tier {
  readonly limiter: Limiter;
  readonly fields: RateLimitFields;
}

/** What one request owes one limit. */
export interface Charge {
  readonly limit: Limit;
  readonly tier: Tier;
  readonly key: string;
  readonly cost: number;
  verdict: Verdict | undefined;
}

export interface Tally {
  allowed: number;
  refused: number;
  shadowRefused: number;
}

/** One of the policy's limits. A reload makes a new one, which takes over the counts of its namesake. */
export class Limit {
  readonly rule: LimitRule;
  readonly ledger: Ledger | undefined;
  /** It is spent on arrival, because that may mean a wait. Any other is spent as the handler starts. */
  readonly early: boolean;
  readonly tally: Tally;
  /** Having refused someone, it looks at requests on arrival until it has allowed this many in all. */
  waryUntilAllowed = -1;
  /** By override, and last for everyone else. Callers who are not limited have none. */
  readonly tiers: readonly (Tier | undefined)[];
  readonly #identity: Identity;
  readonly #overrides: Overrides | undefined;
  readonly #costs: Router | undefined;

  constructor(
    rule: LimitRule,
    { policy, identity, ledger }: { policy: Policy; identity: Identity; ledger: Ledger | undefined },
    dependencies: LimitDependencies,
    earlier: Limit | undefined,
  ) {
    const { overrides = [], costs, per } = rule;
    this.rule = rule;
    this.ledger = ledger;
    this.early = ledger !== undefined || rule.algorithm === 'leaky-bucket';
    this.tally = earlier?.tally ?? { allowed: 0, refused: 0, shadowRefused: 0 };
    this.#identity = identity;

    const kept = earlier?.ledger === ledger ? (earlier?.tiers ?? []) : [];
    const keptOverrides = kept.slice(0, -1);
    this.tiers = [
      ...overrides.map(
        ({ quota }, index) =>
          quota && this.#tier(`${rule.name}#${index + 1}`, quota, dependencies, keptOverrides[index]),
      ),
      this.#tier(rule.name, rule, dependencies, kept.at(-1)),
    ];
    if (overrides.length > 0) {
      const keyFor = sourceOf(per, policy) ? keyOfValue : String;
      this.#overrides = new Overrides(overrides, keyFor, identity, dependencies.ipaddr);
    }
    if (costs) {
      // As limits, the cost rules match every spelling of their paths.
      const limits = costs.map((cost, index) => ({ ...rule, ...cost, name: String(index) }));
      this.#costs = new Router({ ...policy, routes: [], limits }, new RouteNames());
    }
  }

  /** Nothing, when an override lifts the limit for this caller. */
  charge(request: RequestFacts, resolution: Resolution): Charge | undefined {
    const key = this.#keyOf(request, resolution);
    const tier = this.tiers[this.#overrides === undefined ? 0 : this.#overrides.find(key, request)];
    if (tier === undefined) return undefined;
    const cost = (this.#costs?.resolve(request).limits[0] as CostRule | undefined)?.cost ?? 1;
    return { limit: this, tier, key, cost, verdict: undefined };
  }

  #keyOf(request: RequestFacts, resolution: Resolution): string {
    const { per } = this.rule;
    if (per === 'ip') return this.#identity.address(request);
    if (per === 'all') return '';
    if (per === 'caller') return this.#identity.caller(request);
    return per === 'route' ? resolution.route.name : this.#identity.keyedBy(per, request);
  }

  #tier(name: string, from: Quota, { clock, random }: LimitDependencies, earlier: Tier | undefined): Tier {
    // Only the quota's own fields, since it travels with every claim to a cluster's primary.
    const { allow, algorithm, burst, maxWaitMs, subWindows } = from;
    const { maxMemoryBytes, whenDown } = this.rule;
    const settings = {
      name,
      quota: { allow, algorithm, burst, maxWaitMs, subWindows },
      maxMemoryBytes,
      whenDown,
    };
    earlier?.limiter.update(settings);
    const limiter =
      earlier?.limiter ??
      (this.ledger
        ? new SharedLimiter(settings, this.ledger, clock, random)
        : new LocalLimiter(settings, clock, random));
    return { limiter, fields: new RateLimitFields(this.rule.name, allow) };
  }
}

/** Where the value that keys a limit is, if one does. */
export function sourceOf(per: LimitRule['per'], { caller }: Policy): ValueSource | undefined {
  return typeof per === 'object' ? per : per === 'caller' && (caller.header ?? caller.cookie) ? caller : undefined;
}
