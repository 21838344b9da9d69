// What a policy does with one request, found by the same router, identity and limits that serve traffic.
import type { Priority } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { loadIpaddr } from '../config/libraries.ts';
import { priorityOf } from '../engine/classification.ts';
import type { AppTerms } from '../engine/quotas/limit.ts';
import { Identity } from '../policy/identity.ts';
import type { Mode, RouteRule } from '../policy/policy.ts';
import { RouteNames } from '../policy/route-names.ts';
import { Router, type Resolution } from '../policy/router.ts';
import { describePart, explainLimit, type LimitExplanation } from './limit-explanation.ts';
import type { PolicyFile } from './policy-file.ts';

export interface Explanation {
  readonly mode: Mode;
  readonly route: string;
  readonly priority: Priority;
  readonly priorityFrom: 'probe' | 'deferred' | 'rule' | 'header' | 'default';
  readonly rule?: Omit<RouteRule, 'match' | 'priority'> & { readonly line?: number; readonly exactSpelling: boolean };
  readonly address: string;
  /** The policy's `clientAddress.header`. */
  readonly addressHeader?: string;
  readonly trustedPeer: boolean;
  readonly trustedCaller: boolean;
  readonly caller: string;
  readonly deadlineMs?: number;
  readonly limits: readonly LimitExplanation[];
  /** The statuses whose answers the policy sets. */
  readonly refusals: readonly string[];
}

export function explain({ policy, document }: PolicyFile, request: RequestFacts, app: AppTerms = {}): Explanation {
  const identity = new Identity(policy, loadIpaddr);
  const resolution = new Router(policy, new RouteNames()).resolve(request);
  const { rule } = resolution;
  const address = identity.address(request);
  const deadlineMs = identity.budgetMs(request);
  const subject = { policy, identity, request, resolution, app };
  const withoutExceptions = { ...policy, limits: policy.limits.map((limit) => ({ ...limit, except: [] })) };
  const fitting = new Set(
    new Router(withoutExceptions, new RouteNames()).resolve(request).limits.map(({ name }) => name),
  );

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
    addressHeader: policy.clientAddress?.header,
    trustedPeer: identity.trusts(request),
    trustedCaller: identity.trustsCaller(request),
    caller: describePart('caller', subject),
    deadlineMs: deadlineMs === Infinity ? undefined : deadlineMs,
    refusals: Object.keys(policy.refusals ?? {}),
    limits: policy.limits.flatMap((limit, index) =>
      fitting.has(limit.name) ? explainLimit(limit, document.lineOf(['limits', index]), subject) : [],
    ),
  };
}

function priorityFrom({ probe, priority, rule }: Resolution, sent: Priority | undefined): Explanation['priorityFrom'] {
  if (rule?.priority === 'deferred') return 'deferred';
  return probe ? 'probe' : priority ? 'rule' : sent ? 'header' : 'default';
}
