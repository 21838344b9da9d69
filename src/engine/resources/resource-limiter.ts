import { CRITICAL_RANK } from '../../base/priority.ts';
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
  #critical = 0;

  constructor(resource: Resource) {
    this.resource = resource;
    this.slots = resource.slots;
    resource.queue = this.queue;
    resource.waitQueues.push(this.queue);
  }

  get name(): string {
    return this.resource.name;
  }

  /** A size is held by a FixedLimiter, which is stricter. */
  get limit(): number {
    return this.resource.saturation.limit;
  }

  closedForMs(now: number, rank: number): number {
    const { limit } = this;
    // Work that only an inference holds back can get past it, so critical work counts only its own kind.
    const passes = rank <= CRITICAL_RANK && this.resource.kind === 'inferred' && this.#critical < limit;
    return passes || limit === Infinity ? 0 : this.slots.closedForMs(now);
  }

  costMs(route: Route): number {
    return route.baseline.meanMs;
  }

  enter({ rank }: Permit): void {
    if (rank <= CRITICAL_RANK) this.#critical++;
    this.#trickle = Math.min(1, this.#trickle + TRICKLE);
  }

  leave({ rank }: Permit): void {
    if (rank <= CRITICAL_RANK) this.#critical--;
  }

  wouldShed(): boolean {
    return this.resource.suspected;
  }

  waives({ rank, request }: Permit): boolean {
    if (!request || this.#trickle < 1 || rank <= this.queue.firstRank || !this.queue.overloaded) return false;
    this.#trickle = 0;
    return true;
  }

  doubts({ route, request }: Permit): boolean {
    return request !== undefined && (route.resource !== this || !route.evidence.proven);
  }

  /** Call after the resource has been reviewed. */
  follow(now: number): void {
    const { mayShed, refuseAfterMs } = this.resource;
    const limited = this.limit < Infinity;
    this.queue.setProven(limited && mayShed, now);
    this.queue.patienceMs = refuseAfterMs;
  }
}
