// What one limit does with one request, for `spillway explain`.
import type { RequestFacts } from '../base/request.ts';
import { loadIpaddr } from '../config/libraries.ts';
import { partKey, sourceOf } from '../engine/quotas/keys.ts';
import { type AppTerms, Limit } from '../engine/quotas/limit.ts';
import { backgroundClock } from '../platform/clock.ts';
import type { Identity } from '../policy/identity.ts';
import type { LimitRule, Policy } from '../policy/policy.ts';
import { valueAt } from '../policy/request-values.ts';
import type { Resolution } from '../policy/router.ts';
import type { KeyPart } from '../policy/sections/limit-keys.ts';
import { formatDuration, formatRate } from '../policy/units.ts';

export interface LimitExplanation {
  readonly name: string;
  readonly line?: number;
  /** A rate, or `unlimited`. */
  readonly allow: string;
  readonly algorithm: string;
  readonly timeZone?: string;
  /** Whose quota the request spends. */
  readonly key?: string;
  readonly cost?: number;
  /** The request fits its `except`. */
  readonly excepted: boolean;
  readonly count: LimitRule['count'];
  readonly blockFor?: string;
  readonly ownRefusal: boolean;
  readonly shared: boolean;
  readonly shadow: boolean;
}

export interface Subject {
  readonly policy: Policy;
  readonly identity: Identity;
  readonly request: RequestFacts;
  readonly resolution: Resolution;
  readonly app: AppTerms;
}

const LONGEST_SHOWN_VALUE = 12;
const DEPENDENCIES = {
  clock: backgroundClock,
  random: Math.random,
  ipaddr: loadIpaddr,
  reporter: {
    log() {},
    fault(_stage: string, error: unknown) {
      throw error;
    },
  },
};

export function explainLimit(rule: LimitRule, line: number | undefined, subject: Subject): LimitExplanation {
  const { request, resolution, app } = subject;
  const { name, algorithm, shared, shadow = false, per, count, blockForMs } = rule;
  const excepted = !resolution.limits.includes(rule);
  const limit = new Limit(rule, { ...subject, ledger: undefined }, DEPENDENCIES, undefined);
  const charge = excepted ? undefined : limit.charge(request, resolution, app);
  return {
    name,
    line,
    allow: charge ? formatRate(charge.tier.quota.allow) : 'unlimited',
    algorithm,
    timeZone: algorithm === 'calendar-window' ? (rule.timeZone ?? 'UTC') : undefined,
    key: charge && (per.map((part) => describePart(part, subject)).join(' and ') || 'everyone'),
    cost: charge?.cost,
    excepted,
    count,
    blockFor: blockForMs === undefined ? undefined : formatDuration(blockForMs),
    ownRefusal: rule.refusal !== undefined,
    shared,
    shadow,
  };
}

export function describePart(part: KeyPart, { policy, identity, request, resolution, app }: Subject): string {
  if (part === 'caller' && app.caller) return app.caller.slice(1);
  for (const [kind, name] of Object.entries(sourceOf(part, policy) ?? {})) {
    const value = valueAt({ [kind]: name }, request);
    if (value === undefined) continue;
    // A long value is probably a secret, and this output may end in a build log.
    const shown = value.length > LONGEST_SHOWN_VALUE ? `${value.slice(0, 4)}…` : value;
    return `${kind === 'header' ? name : `${kind} ${name}`}: ${shown}`;
  }
  return partKey(part, identity, request, resolution, undefined);
}

export function describeLimit(limit: LimitExplanation): string {
  const { name, line, allow, algorithm, timeZone, key, cost, count, blockFor } = limit;
  if (key === undefined)
    return `${name} (line ${line}): ${limit.excepted ? 'not counted, by "except"' : 'lifted for this caller'}`;
  const notes = [
    timeZone ? `${algorithm} in ${timeZone}` : algorithm,
    cost !== 1 && `costs ${cost}`,
    count !== 'all' && `counts ${count} only`,
    blockFor && `blocks for ${blockFor}`,
    limit.ownRefusal && 'sets its own refusal',
    limit.shared && 'shared',
    limit.shadow && 'shadow',
  ];
  return `${name} (line ${line}): ${allow} for ${key}, ${notes.filter(Boolean).join(', ')}`;
}
