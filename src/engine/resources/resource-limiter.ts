import type { Slots } from '../../limit/slots.ts';
import { WaitQueue } from '../../queue/wait-queue.ts';
import { type Limiter, TENURE } from '../limiter.ts';
import type { Permit, QueuedPermit } from '../permit.ts';
import type { Route } from '../route.ts';
import type { Resource } from './resource.ts';

/** The share of an inferred resource that goes to classes that would get none, so that a wrong guess shows. */
const TRICKLE = 0.05;

/** Holds permits to a resource's limit. Their routes count the slots, since a route can join with work in flight. */
export class ResourceLimiter implements Limiter {
  readonly reason = 'saturated';
  readonly queue = new WaitQueue<QueuedPermit>();
  readonly tenure = TENURE.working;
  readonly resource: Resource;
  readonly slots: Slots;
  #trickle = 0;

  constructor(resource: Resource) {
    this.resource = resource;
    this.slots = resource.slots;
    resource.queue = this.queue;
  }

  get name(): string {
    return this.resource.name;
  }

  /** A size is held by a FixedLimiter, which is stricter. */
  get limit(): number {
    return this.resource.saturation.limit;
  }

  closedForMs(now: number): number {
    return this.limit === Infinity ? 0 : this.slots.closedForMs(now);
  }

  costMs(route: Route): number {
    return route.baseline.meanMs;
  }

  enter(): void {
    this.#trickle = Math.min(1, this.#trickle + TRICKLE);
  }

  leave(): void {}

  wouldShed(): boolean {
    return this.resource.suspected;
  }

  waives({ rank, request }: Permit): boolean {
    if (!request || this.#trickle < 1 || rank <= this.queue.firstRank || !this.queue.overloaded) return false;
    this.#trickle = 0;
    return true;
  }

  /** Call after the resource has been reviewed. */
  follow(): void {
    const { mayShed, patienceMs } = this.resource;
    const limited = this.limit < Infinity;
    this.queue.mayShed = limited && mayShed;
    this.queue.patienceMs = limited && !mayShed ? patienceMs : Infinity;
  }
}
