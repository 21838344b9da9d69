import type { RequestFacts } from '../base/request.ts';
import { conditionsOf, Decision } from './conditions.ts';
import { loosePattern, PathIndex, surePattern, type PathState } from './path-index.ts';
import type { Policy } from './policy.ts';
import { resolveFits, type Fit, type Pattern, type Resolution } from './precedence.ts';
import { isProbe } from './probes.ts';
import { routeKeyOf } from './route-key.ts';
import { MOST_ROUTES, type Route, type RouteNames } from './route-names.ts';
import { METHODS } from './sections/match.ts';
import { readingsOf, segmentsOf, targetPath } from './spelling.ts';
import { TargetCache } from './target-cache.ts';

export type { Resolution };

/** What has been worked out for one method. */
interface Table {
  readonly method: string;
  readonly byTarget: TargetCache<Decision>;
  /** By route and by the states in which the path ended. */
  readonly byOutcome: Map<number | string, Decision>;
}

// Keeping a target costs more than matching it, so most that are seen only once are never kept.
const MISSES_PER_TARGET_KEPT = 16;
// Past this many states and decisions, all are dropped, and made again as requests need them.
const MOST_REMEMBERED = 50_000;

/** Finds the route, rule and limits of each request. A shape of path that it has seen lately costs one look-up. */
export class Router {
  readonly #names: RouteNames;
  readonly #patterns: readonly Pattern[];
  readonly #sure: PathIndex;
  readonly #loose: PathIndex;
  readonly #tables = new Map<string, Table>();
  readonly #get = this.#newTable('GET');
  #decisions = 0;
  #misses = 0;

  constructor(policy: Policy, names: RouteNames) {
    this.#names = names;
    this.#patterns = patternsOf(policy);
    const paths = this.#patterns.map(({ match }) => match.path ?? '/**');
    this.#sure = new PathIndex(paths.map(surePattern));
    this.#loose = new PathIndex(paths.map(loosePattern));
  }

  resolve(request: RequestFacts): Resolution {
    const { method = 'GET', url = '/' } = request;
    const table = method === 'GET' ? this.#get : (this.#tables.get(method) ?? this.#tableFor(method));
    if (this.#decisions > MOST_REMEMBERED) this.#forget();
    return (table.byTarget.get(url) ?? this.#match(table, url)).for(request);
  }

  #match(table: Table, target: string): Decision {
    if (this.#sure.stateCount + this.#loose.stateCount > MOST_REMEMBERED) this.#forget();
    const path = targetPath(target);
    const segments = segmentsOf(path);
    const readings = readingsOf(path);
    const route = this.#names.of(table.method, readings?.[0] ?? segments);
    const probe = isProbe(table.method, path);
    const sure = this.#sure.walk(segments, false);
    const loose = (readings ?? [segments]).map((reading) => this.#loose.walk(reading, true));

    const key = outcomeKey(route, probe, sure, loose);
    let decision = table.byOutcome.get(key);
    if (decision === undefined) {
      const fits = this.#fitsOf(table.method, sure, loose);
      const routeKey = routeKeyOf(
        route.name,
        fits.map(({ match }) => match),
      );
      const outcomes = {
        resolve: (left: readonly Fit[]) => resolveFits(route, routeKey, left, probe),
        countStep: this.#countStep,
      };
      table.byOutcome.set(key, (decision = new Decision(fits, outcomes, conditionsOf(table.method, fits))));
    }
    // With several readings, a segment has no one place in the path.
    if (
      loose.length === 1 &&
      path.startsWith('/') &&
      !this.#names.isCatchAll(route) &&
      this.#misses++ % MISSES_PER_TARGET_KEPT === 0
    ) {
      const before = (index: number): string[] => (readings?.[0] ?? segments).slice(0, index);
      table.byTarget.add(path, decision, (index) =>
        PathIndex.takesAnyIdentifier(this.#loose.walk(before(index), true)),
      );
    }
    return decision;
  }

  /** A rule fits surely only if the path as sent fits it, and so does every reading of that path. */
  #fitsOf(method: string, sure: PathState, loose: readonly PathState[]): Fit[] {
    const ways = [sure, ...loose].map((state) => new Set(PathIndex.fitting(state)));
    const positions = [...new Set(ways.flatMap((way) => [...way]))].sort((a, b) => a - b);
    return positions
      .map((at) => ({ ...this.#patterns[at]!, sure: ways.every((way) => way.has(at)) }))
      .filter(({ match }) => coversMethod(match.methods, method));
  }

  readonly #countStep = (): void => void this.#decisions++;

  /** HTTP/2 lets a client send any method, so all unknown ones share a table. */
  #tableFor(sent: string): Table {
    const upper = sent.toUpperCase();
    const method = METHODS.split(' ').find((known) => known === upper) ?? 'OTHER';
    return this.#tables.get(method) ?? this.#newTable(method);
  }

  #newTable(method: string): Table {
    const table = { method, byTarget: new TargetCache<Decision>(), byOutcome: new Map() };
    this.#tables.set(method, table);
    return table;
  }

  #forget(): void {
    for (const table of this.#tables.values()) {
      table.byTarget.clear();
      table.byOutcome.clear();
    }
    this.#sure.forget();
    this.#loose.forget();
    this.#decisions = 0;
  }
}

function patternsOf({ routes, limits }: Policy): Pattern[] {
  return [
    ...routes.map((rule) => ({ rule, match: rule.match, excepts: false })),
    ...limits.flatMap((rule) => [
      ...rule.matches.map((match) => ({ rule, match, excepts: false })),
      ...rule.except.map((match) => ({ rule, match, excepts: true })),
    ]),
  ];
}

/** Routers answer HEAD with the handler for GET. */
export function coversMethod(methods: readonly string[] | undefined, method: string): boolean {
  return methods === undefined || methods.includes(method) || (method === 'HEAD' && methods.includes('GET'));
}

/** A small integer where one is enough, as those are by far the quickest keys. */
function outcomeKey(route: Route, probe: boolean, sure: PathState, loose: readonly PathState[]): number | string {
  const first = (loose[0] as PathState).id;
  if (loose.length > 1 || probe) return [route.id, probe, sure.id, ...loose.map((state) => state.id)].join();
  // Cantor's pairing gives each pair of states its own number.
  return (((sure.id + first) * (sure.id + first + 1)) / 2 + first) * MOST_ROUTES + route.id;
}
