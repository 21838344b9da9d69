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
  /** Tell rules apart by `name`: an unusual spelling of a path gets a copy without its privileges. */
  readonly rule: RouteRule | undefined;
  /** From the rule, or `exempt` for a probe. */
  readonly priority: Priority | undefined;
  readonly probe: boolean;
  readonly limits: readonly LimitRule[];
}

export interface Fit<Rule extends { readonly match: Match } = RouteRule | LimitRule> {
  readonly rule: Rule;
  readonly sure: boolean;
}

/** `fits` are in the order of the policy. */
export function resolveFits(route: Route, fits: readonly Fit[], isProbe: boolean): Resolution {
  const routeFits = fits.filter((fit): fit is Fit<RouteRule> => 'whenBusy' in fit.rule);
  const chosen = chooseRule(routeFits);
  // A rule that spells out a probe's path and gives it a class takes it over.
  const probe = isProbe && (chosen?.priority === undefined || /[*:{]/.test(chosen.match.path ?? '*'));
  const rule = probe ? undefined : chosen;
  const priority = probe ? 'exempt' : rule?.priority;
  const limits = priority === 'exempt' ? [] : fits.flatMap((fit) => ('allow' in fit.rule ? [fit.rule] : []));
  return { route, rule, priority, probe, limits };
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
  return rankOf(rule.priority ?? 'normal');
}
