import { CRITICAL_RANK } from '../../base/priority.ts';
import { Slots } from '../../limit/slots.ts';
import { PATIENCE_MS } from '../../queue/overload-detector.ts';
import { WaitQueue } from '../../queue/wait-queue.ts';
import { type Limiter, TENURE } from '../limiter.ts';
import type { Permit, QueuedPermit } from '../permit.ts';
import type { Route } from '../route.ts';
import type { Resource } from './resource.ts';
import type { RequestUse, RouteUse } from './usage.ts';

/** A queue that takes less than this to serve is not worth putting in order. */
export const NOTABLE_WAIT_MS = 25;
/** What the door knows of recent use fades by half in this time. */
const HALF_LIFE_MS = 1500;
/** A resource that has had no queue for this long is not short, whatever is on its way there. */
const SHORT_FOR_MS = 1000;
/** Requests that have yet to name their class may make the resource's queue this many times as long as it should be. */
const PROVISIONAL_ROOMS = 4;

/**
 * Holds requests back before they start, so that the queue at a seen resource stays about as long as the resource is
 * large. A request may do other things first, so each that enters reserves the slots that its route usually asks for.
 */
export class Door implements Limiter {
  readonly reason = 'saturated';
  readonly queue = new WaitQueue<QueuedPermit>();
  readonly tenure = TENURE.brief;
  readonly users = new Set<RouteUse>();
  /** The resource's use in the last few seconds. */
  recentMs = 0;
  readonly #resource: Resource;
  readonly #reserved = new Slots();
  #recentReservedMs = 0;
  #faded = { at: 0, busyMs: 0, reservedMs: 0 };
  /** Requests' acquisitions that have no slot yet. Other work never closes the door. */
  #waiting = 0;
  #criticalWaiting = 0;
  #queuedAt = -Infinity;
  #openAt = 0;

  constructor(resource: Resource) {
    this.#resource = resource;
    resource.waitQueues.push(this.queue);
  }

  get name(): string {
    return this.#resource.name;
  }

  get limit(): number {
    return this.#resource.limit;
  }

  closedForMs(now: number, rank: number): number {
    const { limit, inFlight } = this.#resource;
    // Critical work goes to the head of the resource's queue, so only its own kind is in its way.
    if (rank <= CRITICAL_RANK) return this.#criticalWaiting < this.#room ? 0 : Infinity;
    if (this.#waiting > 0) this.#queuedAt = now;
    else if (now - this.#queuedAt > SHORT_FOR_MS) return 0;
    // By Little's law, so many reservations are on their way when the resource is just full.
    const onTheWay = (limit * this.#recentReservedMs) / Math.max(this.recentMs, 1);
    const expected = this.#waiting + Math.min(inFlight - limit, 0) + this.#reserved.inFlight - onTheWay;
    return expected < this.#room ? 0 : Infinity;
  }

  /** How long the resource's queue may be. */
  get #room(): number {
    const { limit, saturation } = this.#resource;
    return limit * Math.max(1, NOTABLE_WAIT_MS / (2 * saturation.latencyMs || Infinity));
  }

  costMs(route: Route): number {
    return route.uses.find(({ door }) => door === this)?.heldMs ?? 0;
  }

  /** Such a request asks again. It is held now only if those that never do have filled the resource's queue. */
  waives({ provisional }: Permit): boolean {
    return provisional && this.#waiting < PROVISIONAL_ROOMS * this.#room;
  }

  enter({ usage, provisional }: Permit, now: number): void {
    const use = provisional ? undefined : usage?.of(this);
    if (use?.width === 0) this.#reserved.add(now, (use.reserved = use.learned.width));
  }

  leave({ usage }: Permit, now: number): void {
    if (usage) this.unreserve(usage.of(this), now);
  }

  wouldShed(now: number): boolean {
    const { inFlight, size, suspected } = this.#resource;
    if (inFlight < 2 * size && !suspected) this.#openAt = now;
    return now - this.#openAt > PATIENCE_MS;
  }

  unreserve(use: RequestUse, now: number): void {
    this.#reserved.add(now, -use.reserved);
    use.reserved = 0;
  }

  countWaiting(rank: number, count: number): void {
    this.#waiting += count;
    if (rank <= CRITICAL_RANK) this.#criticalWaiting += count;
  }

  /** Call after the resource has been reviewed. */
  review(now: number): void {
    const { busyMs, mayShed, refuseAfterMs, limit } = this.#resource;
    const before = this.#faded;
    const kept = 0.5 ** ((now - before.at) / HALF_LIFE_MS);
    this.#reserved.settle(now);
    this.#faded = { at: now, busyMs, reservedMs: this.#reserved.busyMs };
    this.recentMs = kept * this.recentMs + busyMs - before.busyMs;
    this.#recentReservedMs = kept * this.#recentReservedMs + this.#reserved.busyMs - before.reservedMs;
    for (const use of this.users) {
      use.recentMs *= kept;
      use.tie();
    }
    this.queue.setProven(limit < Infinity && mayShed, now);
    this.queue.patienceMs = refuseAfterMs;
  }
}
