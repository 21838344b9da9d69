import type { Reporter } from '../../base/reporter.ts';
import type { RequestFacts } from '../../base/request.ts';
import type { Ipaddr } from '../../policy/addresses.ts';
import type { Identity } from '../../policy/identity.ts';
import type { LimitRule, Policy } from '../../policy/policy.ts';
import { RouteNames } from '../../policy/route-names.ts';
import { type Resolution, Router } from '../../policy/router.ts';
import type { CostRule } from '../../policy/sections/limits.ts';
import type { Ledger } from '../../rate/ledger.ts';
import type { Verdict } from '../../rate/verdict.ts';
import { joinKeys, keysNamed, partKey } from './keys.ts';
import { Overrides } from './overrides.ts';
import { newTally, type Tally } from './snapshot.ts';
import { type Tier, type TierDependencies, Tiers } from './tiers.ts';

export interface LimitDependencies extends TierDependencies {
  readonly ipaddr: () => Ipaddr;
  readonly reporter: Reporter;
}

/** What the app's code has said of a request. */
export interface AppTerms {
  readonly caller?: string | undefined;
  /** Rates, by the names of limits. */
  readonly quotas?: Readonly<Record<string, string | undefined>> | undefined;
}

/** What one request owes one limit. */
export interface Charge {
  readonly limit: Limit;
  readonly tier: Tier;
  readonly key: string;
  readonly cost: number;
  verdict: Verdict | undefined;
  /** Until when what it spent still counts, and so can be given back. */
  refundUntil: number;
}

/** One of the policy's limits. A reload makes a new one, which takes over the counts of its namesake. */
export class Limit {
  readonly rule: LimitRule;
  /** It is spent on arrival, because that may mean a wait. Any other is spent as the handler starts. */
  readonly early: boolean;
  /**
   * A request that is refused after all gets its tokens back. Not a leaky bucket's turn, which is a time, and through
   * Redis only if the limit counts by outcome, since that would double the trips during an overload.
   */
  readonly refunds: boolean;
  readonly countsByAnswer: boolean;
  readonly inHeaders: boolean;
  readonly tally: Tally;
  /** Having refused someone, it looks at requests on arrival until it has allowed this many in all. */
  waryUntilAllowed = -1;
  readonly tiers: Tiers;
  readonly #identity: Identity;
  readonly #reporter: Reporter;
  readonly #overrides: Overrides | undefined;
  readonly #costs: Router | undefined;

  constructor(
    rule: LimitRule,
    { policy, identity, ledger }: { policy: Policy; identity: Identity; ledger: Ledger | undefined },
    dependencies: LimitDependencies,
    earlier: Limit | undefined,
  ) {
    const { overrides = [], costs, per } = rule;
    const leaks = rule.algorithm === 'leaky-bucket';
    this.rule = rule;
    this.early = ledger !== undefined || leaks;
    this.countsByAnswer = rule.count !== 'all';
    this.inHeaders = !rule.shadow && rule.headers !== false;
    this.refunds = this.countsByAnswer || (ledger !== undefined && !rule.shared && !leaks);
    this.tally = earlier?.tally ?? newTally();
    this.tiers = new Tiers(rule, ledger, dependencies, earlier?.tiers);
    this.#identity = identity;
    this.#reporter = dependencies.reporter;
    if (overrides.length > 0) {
      const namers = per.map((part) => (value: string) => keysNamed(value, part, policy));
      this.#overrides = new Overrides(overrides, namers, identity, dependencies.ipaddr);
    }
    if (costs) {
      // As limits, the cost rules match every spelling of their paths.
      const limits = costs.map((cost, index) => ({ ...rule, ...cost, except: [], name: String(index) }));
      this.#costs = new Router({ ...policy, routes: [], limits }, new RouteNames());
    }
  }

  /** Nothing, when the limit is lifted for this caller. */
  charge(request: RequestFacts, resolution: Resolution, app: AppTerms | undefined): Charge | undefined {
    const { per } = this.rule;
    if (per.length !== 1 || this.#overrides || this.#costs || app?.quotas)
      return this.#fullCharge(request, resolution, app);
    const key = partKey(per[0]!, this.#identity, request, resolution, app?.caller);
    return { limit: this, tier: this.tiers.main, key, cost: 1, verdict: undefined, refundUntil: 0 };
  }

  #fullCharge(request: RequestFacts, resolution: Resolution, app: AppTerms | undefined): Charge | undefined {
    const parts = this.rule.per.map((part) => partKey(part, this.#identity, request, resolution, app?.caller));
    const override = this.#overrides?.find(parts, request) ?? -1;
    const tier = override < 0 ? this.#tierFor(app?.quotas) : this.tiers.byOverride[override];
    if (tier === undefined) return undefined;
    const cost = (this.#costs?.resolve(request).limits[0] as CostRule | undefined)?.cost ?? 1;
    return { limit: this, tier, key: joinKeys(parts), cost, verdict: undefined, refundUntil: 0 };
  }

  #tierFor(quotas: AppTerms['quotas']): Tier | undefined {
    const { name } = this.rule;
    const allow = quotas && Object.hasOwn(quotas, name) ? quotas[name] : undefined;
    try {
      if (allow !== undefined && allow !== null) return this.tiers.fromApp(allow);
    } catch (error) {
      this.#reporter.fault('classify', error);
    }
    return this.tiers.main;
  }
}
