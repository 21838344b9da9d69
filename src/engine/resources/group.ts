import type { Route } from '../route.ts';
import type { ResourceSnapshot } from '../snapshot.ts';
import type { Backlog } from './evidence.ts';
import { ResourceLimiter } from './resource-limiter.ts';
import { Resource, type Surroundings, type Users } from './resource.ts';

/**
 * Routes that are measured together, since they may wait for one resource that cannot be seen. They share a limit, and
 * so one order of priority.
 */
export class Group implements Users, Backlog {
  readonly members = new Set<Route>();
  /** Routes that have been shown not to meet its queue. */
  readonly cleared = new Set<Route>();
  readonly resource: Resource;
  readonly limiter: ResourceLimiter;
  delayMs = 0;
  limitedElsewhere = false;
  /** Whether it has a limit, or would have one but for shadow mode. */
  #alarmed = false;

  constructor(surroundings: Surroundings) {
    this.resource = new Resource('', 'inferred', Infinity, surroundings, this);
    this.limiter = new ResourceLimiter(this.resource);
  }

  get limited(): boolean {
    return this.resource.limit < Infinity;
  }

  get steady(): boolean {
    return this.resource.saturation.proven;
  }

  /** Whether its queue is long in spite of its limit, as when a route outside it feeds that queue. */
  get congested(): boolean {
    return this.limited && this.delayMs > this.resource.saturation.baselineMs;
  }

  get usualPerMs(): number {
    let perMs = 0;
    for (const { baseline } of this.members) perMs += baseline.perMs;
    return perMs;
  }

  forgetBaselines(): void {
    for (const { baseline } of this.members) baseline.forget();
  }

  add(route: Route, now: number): void {
    if (this.members.size === 0) this.restart(now);
    this.members.add(route);
    route.resource = this.limiter;
    this.#count(route.limiter.inFlight, now);
    this.tie(route);
  }

  remove(route: Route, now: number): void {
    this.members.delete(route);
    route.resource = undefined;
    route.setLimited(this.limiter, false);
    this.#count(-route.limiter.inFlight, now);
    if (this.members.size === 0) this.restart(now);
  }

  /** Every member takes up slots, but one that the evidence speaks for never waits for them. */
  tie(route: Route): void {
    route.setLimited(this.limiter, this.#alarmed && route.evidence.odds >= 0);
  }

  restart(now: number): void {
    this.resource.saturation.restart(now, this.resource);
  }

  /** Call after the resource has been reviewed. */
  follow(now: number): void {
    const alarmed = this.limited || this.resource.suspected;
    this.limiter.follow(now);
    if (alarmed === this.#alarmed) return;
    this.#alarmed = alarmed;
    this.cleared.clear();
    for (const route of this.members) {
      if (!alarmed) route.evidence.reset();
      this.tie(route);
    }
    this.resource.name = this.#suspects()[0]?.name ?? this.resource.name;
  }

  snapshot(): ResourceSnapshot | undefined {
    if (!this.#alarmed) return undefined;
    const { name, kind, limit, inFlight, waiting, busyMs } = this.resource;
    return {
      name,
      kind,
      limit: limit === Infinity ? undefined : limit,
      inUse: inFlight,
      queued: 0,
      queuedAtDoor: waiting,
      usedMs: busyMs,
      routes: this.#suspects().map((route) => ({
        route: route.name,
        share: route.limiter.inFlight / Math.max(1, inFlight),
        usedMs: 0,
      })),
    };
  }

  /** The busiest come first. */
  #suspects(): Route[] {
    const suspects = [...this.members].filter(({ evidence }) => evidence.odds >= 0);
    return suspects.sort((a, b) => b.limiter.inFlight - a.limiter.inFlight);
  }

  #count(count: number, now: number): void {
    this.resource.slots.add(now, count);
    this.resource.saturation.adopt(now, this.resource, count);
  }
}
