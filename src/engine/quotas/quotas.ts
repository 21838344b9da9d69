import type { RequestFacts } from '../../base/request.ts';
import type { Identity } from '../../policy/identity.ts';
import type { Policy, RedisSettings } from '../../policy/policy.ts';
import type { Resolution } from '../../policy/router.ts';
import type { Ledger, LedgerHealth, LedgerHold } from '../../rate/ledger.ts';
import { type ClaimContext, QuotaClaim } from './claim.ts';
import { type AppTerms, type Charge, Limit, type LimitDependencies } from './limit.ts';
import { type LimitSnapshot, type QuotasSnapshot, snapshotOf } from './snapshot.ts';
import { UnlistedProxy } from './unlisted-proxy.ts';

export type { QuotaClaim };

export interface QuotasDependencies extends LimitDependencies {
  /** Without these, as in a simulation, every limit is local. */
  readonly holdRedis?: (settings: RedisSettings) => LedgerHold;
  readonly redisHealth?: () => LedgerHealth | undefined;
  readonly limitersInCode?: () => LimitSnapshot[];
  /** Gives nothing outside a cluster's worker. */
  readonly clusterLedger?: () => Ledger | undefined;
}

/** The policy's rate limits. */
export class Quotas {
  readonly #dependencies: QuotasDependencies;
  readonly #context: ClaimContext;
  #limits: readonly Limit[] = [];
  #unlistedProxy: UnlistedProxy | undefined;
  #redis: { readonly id: string; readonly hold: LedgerHold } | undefined;

  constructor(dependencies: QuotasDependencies) {
    this.#dependencies = dependencies;
    this.#context = { clock: dependencies.clock, shadowMode: false, waiting: 0, maxWaiting: 0 };
  }

  /** A limit that keeps its name keeps its counts. This connects to Redis, if a limit is shared. */
  update(policy: Policy, identity: Identity): void {
    const redis = this.#useRedis(policy.limits.some((rule) => rule.shared) ? policy.redis : undefined);
    const earlier = new Map(this.#limits.map((limit) => [limit.rule.name, limit]));
    this.#limits = policy.limits.map((rule) => {
      const ledger = (rule.shared ? redis : undefined) ?? this.#dependencies.clusterLedger?.();
      return new Limit(rule, { policy, identity, ledger }, this.#dependencies, earlier.get(rule.name));
    });
    this.#unlistedProxy = new UnlistedProxy(identity, this.#dependencies.reporter);
    this.#context.shadowMode = policy.mode === 'shadow';
    this.#context.maxWaiting = policy.queue.maxLength;
  }

  /** Call it as a request arrives, if `resolution.limits` is not empty. */
  claim(request: RequestFacts, resolution: Resolution, app?: AppTerms): QuotaClaim {
    let charges: Charge[] | undefined;
    for (let index = 0; index < resolution.limits.length; index++) {
      const charge = this.#limits[resolution.limits[index]!.position]?.charge(request, resolution, app);
      if (charge === undefined) continue;
      this.#unlistedProxy!.check(request, charge);
      if (charges === undefined) charges = [charge];
      else insertInOrder(charges, charge);
    }
    return new QuotaClaim(charges ?? [], this.#context);
  }

  snapshot(): QuotasSnapshot {
    const { limitersInCode, redisHealth } = this.#dependencies;
    const inPolicy = this.#limits.map(({ rule, tally, tiers }) =>
      snapshotOf(rule.name, 'policy', tally, tiers.limiters),
    );
    const limits = [...inPolicy, ...(limitersInCode?.() ?? [])];
    return { limits, redis: redisHealth?.(), unlistedProxy: this.#unlistedProxy?.notice };
  }

  close(): void {
    this.#useRedis(undefined);
  }

  #useRedis(settings: RedisSettings | undefined): Ledger | undefined {
    const id = JSON.stringify(settings);
    if (id !== this.#redis?.id) {
      const hold = settings && this.#dependencies.holdRedis?.(settings);
      this.#redis?.hold.release();
      this.#redis = hold && { id, hold };
    }
    return this.#redis?.hold.ledger;
  }
}

function insertInOrder(charges: Charge[], charge: Charge): void {
  let index = charges.length;
  for (; index > 0 && spentBefore(charge, charges[index - 1]!); index--) charges[index] = charges[index - 1]!;
  charges[index] = charge;
}

/** Shared limits go smallest first. Leaky buckets go last, so that no turn is taken for a request that is then refused. */
function spentBefore({ limit: a }: Charge, { limit: b }: Charge): boolean {
  if (!a.early || !b.early) return b.early;
  const [aLeaks, bLeaks] = [a.rule.algorithm === 'leaky-bucket', b.rule.algorithm === 'leaky-bucket'];
  return aLeaks === bLeaks ? a.rule.allow.count < b.rule.allow.count : bLeaks;
}
