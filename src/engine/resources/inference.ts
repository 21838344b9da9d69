import { clamp } from '../../base/clamp.ts';
import type { Route } from '../route.ts';
import type { ResourceSnapshot } from '../snapshot.ts';
import { ResourceLimiter } from './resource-limiter.ts';
import { Resource, type Surroundings, type Users } from './resource.ts';

import { P } from '../../base/p.ts';
/** The evidence, in log odds, that a route needs: to be watched, to be refused after a trial, and to join later. */
const EVIDENCE = { watched: P.watched, kept: P.kept, joins: P.joins, most: 30 };
/** Latencies have long tails and caches, so no one sample proves much either way. */
const STEP = { for: P.for, against: P.against, drift: P.drift, cleared: P.cleared };
/** Users of one resource meet one queue, though some of them several times. */
const MOST_VISITS = 8;
const MOST_GROUPS = 8;

/** Routes that seem to wait for one resource that cannot be seen. They share a limit, and so one order of priority. */
export class Group implements Users {
  readonly members = new Set<Route>();
  readonly resource: Resource;
  readonly limiter: ResourceLimiter;
  /** What the queue has lately added to a member's latency. */
  delayMs = 0;
  limitedElsewhere = false;
  #limited = false;
  #confirmed = false;

  constructor(surroundings: Surroundings) {
    this.resource = new Resource('', 'inferred', Infinity, surroundings, this);
    this.limiter = new ResourceLimiter(this.resource);
  }

  get limited(): boolean {
    return this.resource.limit < Infinity;
  }

  get usualPerMs(): number {
    let perMs = 0;
    for (const { baseline } of this.members) perMs += baseline.perMs;
    return perMs;
  }

  forgetBaselines(): void {
    for (const route of this.members) {
      route.baseline.forget();
      route.evidence = 0;
    }
  }

  add(route: Route, now: number): void {
    if (this.members.size === 0) this.resource.saturation.lift(now, this.resource, false);
    this.members.add(route);
    route.resource = this.limiter;
    this.#count(route, now, 1);
  }

  remove(route: Route, now: number): void {
    this.members.delete(route);
    route.resource = undefined;
    this.#count(route, now, -1);
  }

  /** Call after the resource has been reviewed. */
  follow(now: number): void {
    const { limited } = this;
    const { confirmed } = this.resource.saturation;
    this.limiter.follow();
    if (limited === this.#limited && confirmed === this.#confirmed) return;
    this.#limited = limited;
    this.#confirmed = confirmed;
    for (const route of this.members) {
      if (!limited) route.evidence = 0;
      if (!limited || (confirmed && route.evidence < EVIDENCE.kept)) this.remove(route, now);
      else route.setLimited(this.limiter, true);
    }
    const work = ({ baseline }: Route): number => baseline.perMs * baseline.meanMs;
    this.resource.name = [...this.members].sort((a, b) => work(b) - work(a))[0]?.name ?? this.resource.name;
  }

  #count(route: Route, now: number, sign: number): void {
    const count = sign * route.limiter.inFlight;
    this.resource.slots.add(now, count);
    this.resource.saturation.adopt(now, this.resource, count);
    if (sign > 0 && !this.limited) this.resource.name = route.name;
    route.setLimited(this.limiter, sign > 0);
  }
}

/** Finds resources that cannot be seen, from the latency that seen ones do not explain. */
export class Inference {
  /** At most one of them has no limit: it watches the routes whose latency has risen. */
  groups: Group[];
  readonly #surroundings: Surroundings & { readonly blind: boolean };

  constructor(surroundings: Surroundings & { readonly blind: boolean }) {
    this.#surroundings = surroundings;
    this.groups = [new Group(surroundings)];
  }

  get raised(): boolean {
    return this.groups.some(({ resource, members }) => members.size > 0 && !resource.saturation.healthy);
  }

  /** Call after the request's slot has been given back. `seenMs` of its latency was spent at seen resources. */
  complete(route: Route, now: number, latencyMs: number, seenMs: number, succeeded: boolean): void {
    const { baseline } = route;
    const ownMs = latencyMs - seenMs;
    const excessMs = ownMs - baseline.meanMs;
    const group = route.resource && this.groups.find(({ limiter }) => limiter === route.resource);
    if (baseline.samples > 0) {
      if (group) {
        group.delayMs += (excessMs - group.delayMs) / 16;
        group.limitedElsewhere =
          !group.limited && (this.#surroundings.blind || this.#sharedWith(group.delayMs) !== undefined);
        group.resource.complete(now, latencyMs, baseline, seenMs, succeeded);
        group.follow(now);
      }
      if (succeeded || excessMs > 0) this.#weigh(route, group, excessMs);
      if (route.evidence > 0 || route.resource) this.#regroup(route, route.resource && group, now, excessMs);
    }
    if (succeeded) baseline.count(now);
    const teaches = this.groups.every(
      ({ resource, members }) => members.size === 0 || resource.saturation.mayTeach(baseline),
    );
    // A route that is quicker than the queue is long cannot be meeting it.
    if (succeeded && (teaches || (route.evidence === 0 && !route.resource && baseline.samples < 8)))
      baseline.learn(now, ownMs);
  }

  review(now: number): void {
    for (const group of this.groups) {
      if (group.members.size === 0 && group.limited) group.resource.saturation.lift(now, group.resource, false);
      group.resource.review(now);
      group.follow(now);
    }
    if (this.groups.length > 1) this.groups = this.groups.filter((group) => group.members.size > 0);
  }

  snapshot(): ResourceSnapshot[] {
    return this.groups
      .filter(({ resource }) => resource.limit < Infinity || resource.suspected)
      .map(({ resource, members }) => ({
        name: resource.name,
        kind: resource.kind,
        limit: resource.limit === Infinity ? undefined : resource.limit,
        inUse: resource.inFlight,
        queued: 0,
        queuedAtDoor: resource.waiting,
        usedMs: resource.busyMs,
        routes: [...members]
          .map(({ name, limiter }) => ({
            route: name,
            share: limiter.inFlight / Math.max(1, resource.inFlight),
            usedMs: 0,
          }))
          .sort((a, b) => b.share - a.share),
      }));
  }

  /** A sequential test of "it met a queue" against "it took its usual time". */
  #weigh(route: Route, group: Group | undefined, excessMs: number): void {
    const { variance } = route.baseline;
    // The queue that a limit leaves is short, so only much evidence shows that a route does not meet it.
    const step =
      group?.limited && route.evidence >= EVIDENCE.kept
        ? clamp((Math.max(0, group.delayMs) / variance) * (excessMs - group.delayMs / 4), -STEP.cleared, STEP.for)
        : clamp(excessMs / Math.sqrt(variance) - STEP.drift, -STEP.against, STEP.for);
    route.evidence = clamp(route.evidence + step, 0, EVIDENCE.most);
  }

  /** Work that is still running shows a queue sooner than its end will. */
  noteRunning(route: Route, now: number, ownMs: number): void {
    const { baseline } = route;
    if (route.resource?.limit !== undefined && route.resource.limit < Infinity) return;
    const excessMs = ownMs - baseline.meanMs;
    if (baseline.samples === 0 || excessMs < 0 || !this.raised || excessMs ** 2 < P.od ** 2 * baseline.variance) return;
    route.evidence = Math.max(route.evidence, EVIDENCE.watched);
    this.#regroup(
      route,
      this.groups.find(({ limiter }) => limiter === route.resource),
      now,
      excessMs,
    );
  }

  #regroup(route: Route, group: Group | undefined, now: number, excessMs: number): void {
    if (route.evidence === 0) return group?.remove(route, now);
    if (group?.limited || route.evidence < EVIDENCE.watched) return;
    const shared = this.#sharedWith(excessMs / MOST_VISITS);
    const needed = !shared?.resource.saturation.confirmed
      ? EVIDENCE.watched
      : group?.resource.suspected
        ? EVIDENCE.kept
        : EVIDENCE.joins;
    const next = shared && route.evidence >= needed ? shared : (group ?? this.#watching());
    if (next === group) return;
    group?.remove(route, now);
    next?.add(route, now);
  }

  /** The limited group whose queue could explain a delay of this size. */
  #sharedWith(delayMs: number): Group | undefined {
    return this.groups.find((group) => group.limited && 3 * group.delayMs > delayMs);
  }

  #watching(): Group | undefined {
    const found = this.groups.find(({ limited }) => !limited);
    if (found || this.groups.length >= MOST_GROUPS) return found;
    this.groups.push(new Group(this.#surroundings));
    return this.groups.at(-1);
  }
}
