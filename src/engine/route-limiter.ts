import { WaitQueue } from '../queue/wait-queue.ts';
import { type Limiter, TENURE } from './limiter.ts';
import type { Permit, QueuedPermit } from './permit.ts';
import type { Route } from './route.ts';

/** So many callers must give up, and half of those in flight, with nothing answered in between. */
const ABANDONED = 20;
/** A burst of calls of any size is fine, as long as some of it ends soon. Long polls make this untrue of requests. */
const UNANSWERED = { calls: 10_000, ms: 30_000 };
/** Hung work is tried this often, or a recovery would never show. */
const PROBE_GAP_MS = 250;

/** Counts one route's work in flight, and keeps more from piling up while that work hangs. */
export class RouteLimiter implements Limiter {
  readonly reason = 'abandoned';
  readonly queue = new WaitQueue<QueuedPermit>();
  readonly tenure = TENURE.working;
  inFlight = 0;
  /** When the work that was last answered had started. */
  answeredStartAt = -Infinity;
  readonly #route: Route;
  #startedAt = 0;
  /** Both since anything was answered. */
  #abandoned = 0;
  #unanswered = 0;
  #hungAt = Infinity;

  constructor(route: Route) {
    this.#route = route;
  }

  get name(): string {
    return this.#route.name;
  }

  get limit(): number {
    return this.queue.stalled ? 0 : Infinity;
  }

  closedForMs(now: number): number {
    if (now < this.#hungAt) return 0;
    this.queue.stalled = this.queue.mayShed = true;
    return Math.max(0, this.#startedAt + PROBE_GAP_MS - now);
  }

  costMs(route: Route): number {
    return route.baseline.meanMs;
  }

  enter(permit: Permit, now: number): void {
    this.inFlight++;
    this.#startedAt = now;
    this.#route.resource?.slots.add(now, 1);
    // An operator's own cap is the bound, however high.
    if (permit.request || permit.rules.cap) return;
    if (++this.#unanswered === UNANSWERED.calls) this.#hungAt = Math.min(this.#hungAt, now + UNANSWERED.ms);
  }

  leave(_permit: Permit, now: number): void {
    this.inFlight--;
    this.#route.resource?.slots.add(now, -1);
  }

  wouldShed(now: number): boolean {
    return now >= this.#hungAt;
  }

  /** Work has ended, or has begun its answer. */
  noteAnswered(startedAt: number): void {
    this.answeredStartAt = startedAt;
    this.#abandoned = this.#unanswered = 0;
    if (this.#hungAt === Infinity) return;
    this.#hungAt = Infinity;
    this.queue.stalled = this.queue.mayShed = false;
  }

  /** A caller gave up on work that was long overdue. */
  noteAbandoned(now: number): void {
    // A route that has never answered may be a long poll, whose clients leave as a matter of course.
    const least = this.answeredStartAt > -Infinity ? ABANDONED : UNANSWERED.calls;
    if (++this.#abandoned < Math.max(least, this.inFlight / 2)) return;
    this.#hungAt = now;
    this.queue.stalled = true;
  }
}
