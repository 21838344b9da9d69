import { PRIORITIES } from '../base/priority.ts';
import type { Route } from './route.ts';

/** Work that takes less of the event loop than this is too cheap to be worth timing. */
const QUICK_MS = 0.12;
/** Work that waits for longer than this may be in a queue, so it needs a permit however cheap it is. */
export const LONGEST_PASS_MS = 20;
/** The most pieces of work in a row that go untimed. */
const MOST_PASSES = 255;
/** Requests that are served this often can only be cheap, even if they wait. At a lower rate, permits cost nothing. */
const FREQUENT = { perMs: 2, overMs: 100 };

/** Leave for a route's next few pieces of work to go without a permit. They are counted here, and tallied in bulk. */
export class Passes {
  left = 0;
  /** How many were last granted, and when. */
  granted = 0;
  grantedAt = 0;
  /** What the latest timed work took. Those that pass are counted as having taken as long. */
  latencyMs = Infinity;
  /** Whether the work that passes waits for something, and so outlasts its turn of the loop. */
  waits = false;
  readonly #route: Route;
  readonly #admitted = PRIORITIES.map(() => 0);
  readonly #completed = PRIORITIES.map(() => 0);
  #eachMs = 0;
  #frequent = false;
  #starts = 0;
  #countedSince = 0;

  constructor(route: Route) {
    this.#route = route;
  }

  /** Call as each timed piece of work starts. Returns whether those that follow are cheap enough to pass. */
  review(now: number): boolean {
    this.#starts++;
    const elapsedMs = now - this.#countedSince;
    if (elapsedMs >= FREQUENT.overMs) {
      this.#frequent = this.#route.kind === 'request' && this.#starts > FREQUENT.perMs * elapsedMs;
      this.#starts = 0;
      this.#countedSince = now;
    }
    return this.latencyMs <= (this.#frequent ? LONGEST_PASS_MS : QUICK_MS);
  }

  grant(now: number): void {
    if (this.waits) this.flush();
    this.waits = this.latencyMs > QUICK_MS;
    this.#eachMs = this.latencyMs;
    this.grantedAt = now;
    this.left = this.granted = Math.min(MOST_PASSES, 2 * this.granted + 1);
  }

  withdraw(): void {
    this.granted = this.left = 0;
  }

  spend(rank: number): void {
    this.left--;
    this.#starts++;
    this.#admitted[rank]!++;
  }

  complete(rank: number): void {
    this.#completed[rank]!++;
  }

  flush(): void {
    this.#admitted.forEach((admitted, rank) => {
      const completed = this.#completed[rank]!;
      if (admitted + completed === 0) return;
      this.#admitted[rank] = this.#completed[rank] = 0;
      this.#route.tally(rank).pass(admitted);
      this.#route.tally(rank).complete(this.#eachMs, completed);
    });
  }
}
