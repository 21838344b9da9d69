import type { Reason } from '../base/refusal.ts';
import { Slots } from '../limit/slots.ts';
import { WaitQueue } from '../queue/wait-queue.ts';
import type { Permit, QueuedPermit } from './permit.ts';
import type { Route } from './route.ts';

/** For how long work keeps a slot, shortest first. */
export const TENURE = {
  /** Its first moments. Older work is waiting on something else. */
  brief: 0,
  /** While the handler works, and not while the client sets the pace. */
  working: 1,
  /** Until the work ends, however long that takes. */
  whole: 2,
} as const;
export type Tenure = (typeof TENURE)[keyof typeof TENURE];

/** A limit, and the queue in front of it. Work starts once each of its limiters is open. */
export interface Limiter {
  readonly name: string;
  /** Why it refuses. */
  readonly reason: Reason;
  /** As operators see it. */
  readonly limit: number;
  readonly queue: WaitQueue<QueuedPermit>;
  readonly tenure: Tenure;
  /** How long until work of this rank may enter: 0 for now, or Infinity if something must end first. */
  closedForMs(now: number, rank: number): number;
  /** What one request of the route takes of what is limited. Callers and routes get equal shares of it. */
  costMs(route: Route): number;
  enter(permit: Permit, now: number): void;
  leave(permit: Permit, now: number): void;
  /** Whether it would be refusing work, had shadow mode let it hold any back. */
  wouldShed(now: number): boolean;
  /** Whether this work may pass, though the limiter is closed or has waiters. */
  waives?(permit: Permit): boolean;
  /** Whether this work may not need what is limited. It then waits briefly, near the head, and is never refused here. */
  doubts?(permit: Permit): boolean;
}

/** A `maxConcurrency` setting. */
export class FixedLimiter implements Limiter {
  readonly name: string;
  readonly reason = 'max-concurrency';
  readonly queue = new WaitQueue<QueuedPermit>();
  readonly tenure = TENURE.whole;
  readonly slots = new Slots();

  constructor(name: string) {
    this.name = name;
  }

  get limit(): number {
    return this.slots.limit;
  }

  /** Whether one more would leave under half of it free. */
  get isScarce(): boolean {
    return 2 * (this.slots.inFlight + 1) > this.slots.limit;
  }

  closedForMs(now: number): number {
    return this.slots.closedForMs(now);
  }

  costMs(route: Route): number {
    return route.baseline.meanMs;
  }

  enter(_permit: Permit, now: number): void {
    this.slots.add(now, 1);
  }

  leave(_permit: Permit, now: number): void {
    this.slots.add(now, -1);
  }

  wouldShed(now: number): boolean {
    return this.closedForMs(now) > 0;
  }
}
