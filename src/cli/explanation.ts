// What a policy does with one request, found by the same router, identity and limits that serve traffic.
import type { Priority } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { loadIpaddr } from '../config/libraries.ts';
import { priorityOf } from '../engine/classification.ts';
import { Limit, sourceOf } from '../engine/quotas/limit.ts';
import { backgroundClock } from '../platform/clock.ts';
import { Identity } from '../policy/identity.ts';
import type { LimitRule, Mode, RouteRule } from '../policy/policy.ts';
import { valueAt, type ValueSource } from '../policy/request-values.ts';
import { RouteNames } from '../policy/route-names.ts';
import { Router, type Resolution } from '../policy/router.ts';
import { formatRate } from '../policy/units.ts';
import type { PolicyFile } from './policy-file.ts';

export interface Explanation {
  readonly mode: Mode;
  readonly route: string;
  readonly priority: Priority;
  readonly priorityFrom: 'probe' | 'rule' | 'header' | 'default';
  readonly rule?: Omit<RouteRule, 'match' | 'priority'> & { readonly line?: number; readonly exactSpelling: boolean };
  readonly address: string;
  readonly trustedPeer: boolean;
  readonly trustedCaller: boolean;
  readonly caller: string;
  readonly deadlineMs?: number;
  readonly limits: readonly LimitExplanation[];
}

export interface LimitExplanation {
  readonly name: string;
  readonly line?: number;
  /** A rate, or `unlimited`. */
  readonly allow: string;
  readonly algorithm: string;
  /** Whose quota the request spends. */
  readonly key?: string;
  readonly cost?: number;
  readonly shared: boolean;
  readonly shadow: boolean;
}

const LONGEST_SHOWN_VALUE = 12;

export function explain({ policy, document }: PolicyFile, request: RequestFacts): Explanation {
  const identity = new Identity(policy, loadIpaddr);
  const resolution = new Router(policy, new RouteNames()).resolve(request);
  const { rule } = resolution;
  const address = identity.address(request);
  const deadlineMs = identity.budgetMs(request);
  const showKey = (key: string, source: ValueSource | undefined): string => {
    if (key === address || source === undefined) return key || 'everyone';
    // A long value is probably a secret, and this output may end in a build log.
    const value = valueAt(source, request)!;
    const place = valueAt({ header: source.header }, request) ? source.header : `cookie ${source.cookie}`;
    return `${place}: ${value.length > LONGEST_SHOWN_VALUE ? `${value.slice(0, 4)}…` : value}`;
  };

  function explainLimit(written: LimitRule): LimitExplanation {
    const dependencies = { clock: backgroundClock, random: Math.random, ipaddr: loadIpaddr };
    const limit = new Limit(written, { policy, identity, ledger: undefined }, dependencies, undefined);
    const charge = limit.charge(request, resolution);
    const quota = charge && (written.overrides?.[limit.tiers.indexOf(charge.tier)]?.quota ?? written);
    const { name, algorithm, shared, shadow = false, per } = written;
    const line = document.lineOf(['limits', policy.limits.indexOf(written)]);
    const allow = quota ? formatRate(quota.allow) : 'unlimited';
    const key = charge && showKey(charge.key, sourceOf(per, policy));
    return { name, line, allow, algorithm, key, cost: charge?.cost, shared, shadow };
  }

  return {
    mode: policy.mode,
    route: resolution.route.name,
    priority: priorityOf(request, resolution, identity),
    priorityFrom: priorityFrom(resolution, identity.priority(request)),
    rule: rule && {
      name: rule.name,
      line: document.lineOf(['routes', policy.routes.findIndex(({ name }) => name === rule.name)]),
      exactSpelling: policy.routes.includes(rule),
      whenBusy: rule.whenBusy,
      maxConcurrency: rule.maxConcurrency,
      longLived: rule.longLived,
    },
    address,
    trustedPeer: identity.trusts(request),
    trustedCaller: identity.trustsCaller(request),
    caller: showKey(identity.caller(request), policy.caller),
    deadlineMs: deadlineMs === Infinity ? undefined : deadlineMs,
    limits: resolution.limits.map(explainLimit),
  };
}

function priorityFrom({ probe, priority }: Resolution, sent: Priority | undefined): Explanation['priorityFrom'] {
  return probe ? 'probe' : priority ? 'rule' : sent ? 'header' : 'default';
}
