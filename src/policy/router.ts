import type { Priority } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { foldedPattern, PathIndex } from './path-index.ts';
import type { LimitRule, Match, Policy, RouteRule } from './policy.ts';
import type { Route, RouteNames } from './route-names.ts';
import { readingsOf, targetPath } from './spelling.ts';
import { fitsGlob, headerText } from './text.ts';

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

export class Router {
  readonly #policy: Policy;
  readonly #names: RouteNames;
  readonly #index = new PathIndex();

  constructor(policy: Policy, names: RouteNames) {
    this.#policy = policy;
    this.#names = names;
    [...policy.routes, ...policy.limits].forEach(({ match }, at) =>
      this.#index.add(foldedPattern(match.path ?? '/**'), at),
    );
  }

  resolve(request: RequestFacts): Resolution {
    const { routes, limits } = this.#policy;
    const method = request.method ?? 'GET';
    const path = targetPath(request.url ?? '/');
    const segments = readingsOf(path)[0] ?? [];
    const found = new Set<number>();
    this.#index.collect(segments, found);
    const fits = ({ methods, host, header = {} }: Match): boolean =>
      (!methods || methods.includes(method)) &&
      Object.entries(host ? { ...header, host } : header).every(([name, value]) =>
        fitsGlob(value.split('*'), headerText(request.headers[name]) ?? ''),
      );
    const probe = /^(GET|HEAD)$/.test(method) && /^\/(health|healthz|livez|readyz)$/.test(path);
    const rule = routes.find(({ match }, at) => found.has(at) && fits(match));
    const priority = probe ? 'exempt' : rule?.priority;
    const spent =
      priority === 'exempt' ? [] : limits.filter(({ match }, at) => found.has(routes.length + at) && fits(match));
    return { route: this.#names.of(method, segments), rule, priority, probe, limits: spent };
  }
}
