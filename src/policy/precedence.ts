// Which of the rules that fit a request apply to it.
//
// A rule fits surely when the request is spelt as the rule is, and loosely when only some routers would take it
// for that route. A loose fit brings the rule's restrictions and none of its privileges.
import { rankOf, type Priority } from '../base/priority.ts';
import type { LimitRule, Match, RouteRule } from './policy.ts';
import type { Route } from './route-names.ts';

/** What the policy says of one request. It is shared between requests, so never change it. */
export interface Resolution {
  readonly route: Route;
  /** The key of `per: route`. */
  readonly routeKey: string;
  /** Tell rules apart by `name`: an unusual spelling of a path gets a copy without its privileges. */
  readonly rule: RouteRule | undefined;
  /** From the rule, or `exempt` for a probe. */
  readonly priority: Priority | undefined;
  readonly probe: boolean;
  readonly limits: readonly LimitRule[];
}

/** One of a rule's matches. */
export interface Pattern<Rule = RouteRule | LimitRule> {
  readonly rule: Rule;
  readonly match: Match;
  /** It is one of a limit's exceptions, which are privileges. */
  readonly excepts: boolean;
}

export interface Fit<Rule = RouteRule | LimitRule> extends Pattern<Rule> {
  readonly sure: boolean;
}

/** `fits` are in the order of the policy. */
export function resolveFits(route: Route, routeKey: string, fits: readonly Fit[], isProbe: boolean): Resolution {
  const routeFits = fits.filter((fit): fit is Fit<RouteRule> => 'whenBusy' in fit.rule);
  const chosen = chooseRule(routeFits);
  // A rule that spells out a probe's path and gives it a class takes it over.
  const probe = isProbe && (chosen?.priority === undefined || /[*:{]/.test(chosen.match.path ?? '*'));
  const rule = probe ? undefined : chosen;
  const priority = probe ? 'exempt' : classOf(rule);
  return { route, routeKey, rule, priority, probe, limits: priority === 'exempt' ? [] : limitsOf(fits) };
}

function limitsOf(fits: readonly Fit[]): LimitRule[] {
  const limits = new Set(fits.flatMap(({ rule, excepts }) => ('allow' in rule && !excepts ? [rule] : [])));
  for (const { rule, excepts, sure } of fits) if (excepts && sure) limits.delete(rule as LimitRule);
  return [...limits];
}

function chooseRule(fits: readonly Fit<RouteRule>[]): RouteRule | undefined {
  const firstSure = fits.findIndex((fit) => fit.sure);
  const sure = fits[firstSure]?.rule;
  if (firstSure === 0 || fits.length === 0) return sure;

  // The request is for one of these, or for no rule at all, and gets the worst of them.
  const possible = fits.slice(0, firstSure < 0 ? undefined : firstSure + 1).map((fit) => fit.rule);
  const lowest = possible.reduce((worst, rule) => (rank(rule) > rank(worst) ? rule : worst));
  const priority = sure === undefined && rank(lowest) < rankOf('normal') ? undefined : lowest.priority;
  const rule = possible.find(({ maxConcurrency }) => maxConcurrency !== undefined) ?? lowest;
  return { ...rule, priority, longLived: sure !== undefined && possible.every(({ longLived }) => longLived) };
}

function rank(rule: RouteRule): number {
  return rankOf(classOf(rule) ?? 'normal');
}

/** A deferred request is normal until the app says otherwise. */
function classOf(rule: RouteRule | undefined): Priority | undefined {
  return rule?.priority === 'deferred' ? 'normal' : rule?.priority;
}
