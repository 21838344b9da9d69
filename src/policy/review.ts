// What is valid in a policy, but cannot be what its author meant.
import { PathIndex, surePattern } from './path-index.ts';
import type { LimitRule, Match, Policy, RouteRule } from './policy.ts';
import { isProbe } from './probes.ts';
import { coversMethod } from './router.ts';
import { describeMatch, MOST_PATTERN_SEGMENTS } from './sections/match.ts';
import { fitsGlob } from './text.ts';

export interface Warning {
  readonly path: readonly [section: string, index?: number];
  readonly message: string;
}

/** Stands for text that no pattern names. */
const UNNAMED = '\0';

/** Paths that are valid, but match only themselves to the letter. */
const LITERAL_TRAPS: readonly (readonly [RegExp, string])[] = [
  [/\/(?:\[[^/]+\]|<[^/]+>|\{\*\w+\})(?:\/|$)/, 'Its path has brackets, which match only themselves. Use :id or **.'],
  [/[,;](?:\/|$)/, 'Its path has a comma or semicolon, which matches only itself. A rule takes one path.'],
  [/\ufffd/, 'Its path has a character that could not be read. Save the file as UTF-8.'],
];

export function reviewPolicy({ routes, limits, trustedProxies, trustedCallers }: Policy): Warning[] {
  const index = new PathIndex(routes.map(({ match }) => surePattern(match.path ?? '/**')));
  const warnings: Warning[] = [];

  /** The routes before `end` that between them take every request that `match` fits, or none. */
  function takers(match: Match, end: number): RouteRule[] {
    const [shortest = [], longest] = examplesOf(match).map((path) => PathIndex.fitting(index.walk(path, false)));
    const alsoLongest = new Set(longest);
    const positions = shortest.filter((at) => at < end && alsoLongest.has(at)).sort((a, b) => a - b);
    const wider = positions.map((at) => routes[at] as RouteRule).filter((rule) => coversConditions(rule.match, match));
    const found = (match.methods ?? [UNNAMED]).map((method) =>
      wider.find((rule) => coversMethod(rule.match.methods, method)),
    );
    return found.every((rule) => rule !== undefined) ? [...new Set(found)] : [];
  }

  routes.forEach((rule, at) => {
    const warn = (message: string): number => warnings.push({ path: ['routes', at], message });
    const earlier = takers(rule.match, at);
    if (earlier.length > 0) warn(`It can never match: ${namesOf(earlier)} comes first and takes all its requests.`);
    else if (rule.priority === undefined && fitsOnlyProbes(rule.match)) {
      warn('It has no effect on a health probe unless it gives a priority.');
    } else if (rule.priority === 'exempt' && (rule.maxConcurrency !== undefined || rule.whenBusy !== 'reject')) {
      warn('Exempt requests never wait, so maxConcurrency and whenBusy have no effect.');
    }
  });

  /** Why a limit's match counts no request, if it counts none. */
  function whyIdle(match: Match, { except }: LimitRule): string | undefined {
    const taking = takers(match, routes.length);
    const last = Math.max(...taking.map((rule) => routes.indexOf(rule)));
    const carvedOut = routes
      .slice(0, Math.max(0, last))
      .some((rule) => rule.priority !== 'exempt' && fittingExamples(rule.match, match) > 0);
    if (taking.length > 0 && !carvedOut && taking.every(({ priority }) => priority === 'exempt')) {
      return `never applies: ${namesOf(taking)} makes its requests exempt.`;
    }
    if (fitsOnlyProbes(match) && !taking.some((rule) => rule.priority && rule.match.path === match.path)) {
      return 'never applies to a health probe. Give the path a route with a priority to change that.';
    }
    return except.some((wide) => takesAll(wide, match)) ? 'never applies: "except" takes all its requests.' : undefined;
  }

  limits.forEach((rule, at) => {
    const warn = (message: string): number => warnings.push({ path: ['limits', at], message });
    for (const match of rule.matches) {
      const why = whyIdle(match, rule);
      if (why) warn(`${rule.matches.length > 1 ? `Its match "${describeMatch(match)}"` : 'It'} ${why}`);
    }
    if (rule.blockForMs && rule.per.every((part) => part === 'route')) {
      warn('One client can have everyone blocked, since they share its key. Add "per: ip" or "per: caller".');
    }
  });

  for (const [section, rules] of Object.entries({ routes, limits })) {
    for (const [at, rule] of rules.entries()) {
      const matches = 'match' in rule ? [rule.match] : [...rule.matches, ...rule.except];
      const [, message] = LITERAL_TRAPS.find(([trap]) => matches.some(({ path = '' }) => trap.test(path))) ?? [];
      if (message !== undefined) warnings.push({ path: [section, at], message });
    }
  }

  if (trustedProxies.some((range) => range.endsWith('/0'))) {
    const message = 'It trusts every address, so any client can choose its own address and priority.';
    warnings.push({ path: ['trustedProxies'], message });
  }
  if (trustedCallers?.some((range) => range.endsWith('/0'))) {
    const message = 'It trusts every address, so any client can choose its own priority.';
    warnings.push({ path: ['trustedCallers'], message });
  }
  return warnings;
}

/** The shortest path that fits, and one so long that only `**` could take its unnamed segments. */
function examplesOf({ path = '/**' }: Match): string[][] {
  const segments = surePattern(path);
  return [0, MOST_PATTERN_SEGMENTS + 1].map((length) =>
    segments.flatMap((part) => (part === '**' ? Array<string>(length).fill(UNNAMED) : part.replaceAll('*', UNNAMED))),
  );
}

/** How many of the two examples of `narrow` fit the path of `wide`. */
function fittingExamples(narrow: Match, wide: Match): number {
  const index = new PathIndex([surePattern(wide.path ?? '/**')]);
  return examplesOf(narrow).filter((example) => PathIndex.fitting(index.walk(example, false)).length > 0).length;
}

function takesAll(wide: Match, narrow: Match): boolean {
  const methods = (narrow.methods ?? [UNNAMED]).every((method) => coversMethod(wide.methods, method));
  return methods && coversConditions(wide, narrow) && fittingExamples(narrow, wide) === 2;
}

function coversConditions(wide: Match, narrow: Match): boolean {
  return (
    (covers(wide.host, narrow.host) || covers(wide.host, narrow.host?.replace(/:\d+$/, ''))) &&
    Object.entries(wide.header ?? {}).every(
      ([name, pattern]) => Object.hasOwn(narrow.header ?? {}, name) && covers(pattern, narrow.header?.[name]),
    )
  );
}

function covers(wide: string | undefined, narrow: string | undefined): boolean {
  if (wide === undefined || wide === narrow) return true;
  return narrow !== undefined && wide.includes('*') && fitsGlob(wide.split('*'), narrow.replaceAll('*', UNNAMED));
}

function fitsOnlyProbes({ path = '/', methods }: Match): boolean {
  return methods?.every((method) => isProbe(method, path)) ?? (isProbe('GET', path) || isProbe('POST', path));
}

function namesOf(rules: readonly RouteRule[]): string {
  return rules.map(({ name }) => `"${name}"`).join(' with ');
}
