import type { Route } from '../route.ts';
import type { ResourceSnapshot } from '../snapshot.ts';
import { Group } from './group.ts';
import type { Surroundings } from './resource.ts';

/** A route with this much in flight has samples enough to show its own queue, and would hide that of others. */
const LARGE = 32;
/** The evidence, in log odds, that brings such a route under watch. */
const WATCHED = 2;
const MOST_GROUPS = 8;

export interface Tracing {
  /** Whether the process has lately used any seen resource. */
  readonly anySeen: boolean;
  readonly tracing: boolean;
}

/**
 * Finds resources that cannot be seen, from the latency that seen ones do not explain. A rare route has few samples,
 * so routes start out in one group, and each leaves it once it is shown not to meet that group's queue.
 */
export class Inference {
  /** One of them has no limit. */
  groups: Group[];
  readonly #surroundings: Surroundings & Tracing;

  constructor(surroundings: Surroundings & Tracing) {
    this.#surroundings = surroundings;
    this.groups = [new Group(surroundings)];
  }

  get queueMs(): number {
    return Math.max(...this.groups.map(({ resource }) => resource.saturation.queueMs));
  }

  /**
   * Call after the request's slot has been given back. `seenMs` of its latency was spent at seen resources, which is
   * unknown if it was not traced.
   */
  complete(route: Route, now: number, latencyMs: number, seenMs: number | undefined, succeeded: boolean): void {
    const { baseline, evidence } = route;
    const group = this.#groupOf(route);
    const saturation = group?.resource.saturation;
    const ownMs = latencyMs - (seenMs ?? 0);
    if (baseline.samples > 0) {
      if (group) {
        if (!group.limited) this.#defer(group, now, seenMs !== undefined);
        group.delayMs += (ownMs - baseline.meanMs - group.delayMs) / 16;
        group.resource.complete(now, latencyMs, baseline, seenMs ?? 0, succeeded);
        group.follow(now);
      }
      if ((succeeded || ownMs > baseline.meanMs) && saturation?.comparable !== false) {
        evidence.weigh(ownMs, baseline, saturation?.healthy === false, group?.limited ? group : undefined);
      }
    }
    if (succeeded) {
      baseline.count(now);
      if (saturation) saturation.teach(baseline, now, ownMs, evidence.proven);
      else baseline.learn(now, ownMs);
    }
    const next = this.#place(route, group);
    if (next === group) return group?.tie(route);
    group?.remove(route, now);
    next?.add(route, now);
  }

  review(now: number): void {
    for (const group of this.groups) {
      group.resource.review(now);
      group.follow(now);
    }
    if (this.groups.length === 1) return;
    const [watching, ...lifted] = this.groups.filter(({ limited }) => !limited);
    for (const group of lifted) {
      for (const route of group.members) {
        group.remove(route, now);
        watching!.add(route, now);
      }
    }
    this.groups = this.groups.filter((group) => !lifted.includes(group));
  }

  snapshot(): ResourceSnapshot[] {
    return this.groups.flatMap((group) => group.snapshot() ?? []);
  }

  #groupOf({ resource }: Route): Group | undefined {
    if (resource) for (const group of this.groups) if (group.limiter === resource) return group;
    return undefined;
  }

  /** Keeps a group from setting a limit while a seen resource, or another group, may explain its latency. */
  #defer(group: Group, now: number, traced: boolean): void {
    const { anySeen, tracing } = this.#surroundings;
    const blind = anySeen && !traced;
    // The requests that follow will tell, so this one must leave no mark.
    if (blind && tracing) group.restart(now);
    group.limitedElsewhere = blind || (this.groups.length > 1 && this.groups.some(({ congested }) => congested));
  }

  #place(route: Route, group: Group | undefined): Group | undefined {
    const { baseline, evidence } = route;
    if (group && evidence.cleared) {
      group.cleared.add(route);
      evidence.reset();
    } else if (group?.limited) return group;
    else if (group && evidence.proven) return this.groups.find(({ congested }) => congested) ?? group;
    // A route that waits at seen resources would hold slots while it does, perhaps for work that needs one.
    const apart = route.uses.length > 0 || (baseline.established && baseline.perMs * baseline.meanMs > LARGE);
    if (apart && (group ? evidence.odds <= 0 : evidence.odds < WATCHED)) return undefined;
    if (group && !group.cleared.has(route)) return group;
    return baseline.samples > 0 ? this.#firstOpenTo(route) : undefined;
  }

  #firstOpenTo(route: Route): Group | undefined {
    const found = this.groups.find(({ cleared, resource }) => !cleared.has(route) || resource.saturation.healthy);
    if (found || this.groups.length >= MOST_GROUPS || this.groups.some(({ limited }) => !limited)) return found;
    this.groups.push(new Group(this.#surroundings));
    return this.groups.at(-1);
  }
}
