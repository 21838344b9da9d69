import type { Admission } from './admission.ts';
import type { FastPath } from './fast-path.ts';
import type { Host } from './host.ts';
import { FixedLimiter } from './limiter.ts';
import { NO_RULES, type Rules } from './permit.ts';
import { ResourceLimiter } from './resources/resource-limiter.ts';
import type { SeenResource } from './resources/seen-resource.ts';
import { Route } from './route.ts';

/** Guards and hosts past this many share one limit. */
const MOST_TARGETS = 1000;

/** A guard or a listed host. */
export interface Target {
  readonly route: Route;
  readonly seen: SeenResource;
  rules: Rules;
}

export interface TargetSettings {
  readonly maxConcurrency?: number | undefined;
  readonly maxWaitMs?: number | undefined;
}

/** Work that is not a request: guards, and calls to listed hosts. */
export class Calls {
  readonly host: Host;
  readonly admission: Admission;
  readonly fastPath: FastPath;
  readonly #byName = new Map<string, Target>();

  constructor(host: Host, admission: Admission, fastPath: FastPath) {
    this.host = host;
    this.admission = admission;
    this.fastPath = fastPath;
  }

  get targets(): Iterable<Target> {
    return this.#byName.values();
  }

  target(name: string, kind: 'guard' | 'host'): Target {
    const key = this.#byName.has(name) || this.#byName.size < MOST_TARGETS ? name : 'other';
    return this.#byName.get(key) ?? this.#add(key, kind);
  }

  /** Work that is waiting or running keeps the rules with which it arrived. */
  configure(target: Target, { maxConcurrency = Infinity, maxWaitMs }: TargetSettings): void {
    const cap = target.rules.cap ?? (maxConcurrency < Infinity ? new FixedLimiter(target.route.name) : undefined);
    if (cap) cap.slots.limit = maxConcurrency;
    target.seen.size = maxConcurrency;
    target.rules = { ...NO_RULES, cap: maxConcurrency < Infinity ? cap : undefined, maxWaitMs };
  }

  #add(name: string, kind: 'guard' | 'host'): Target {
    const route = new Route(name, 'work');
    const seen = this.admission.resources.open(name, kind, Infinity, route.baseline);
    route.resource = new ResourceLimiter(seen.resource);
    route.setLimited(route.resource, true);
    const target = { route, seen, rules: NO_RULES };
    this.#byName.set(name, target);
    this.admission.routes.add(route);
    return target;
  }
}
