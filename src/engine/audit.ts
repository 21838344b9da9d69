import type { RouteState } from './route-state.ts';

const FIRST_AFTER_MS = 2000;
const STARVED_MS = 1000;
const SAMPLES = 250;
/** If the route does share the resource, it takes about 40% of it from the others. */
const GUEST_SHARE = 0.7;
const KEPT = 0.83;

const noCompletions = (): { count: number; workMs: number; excessMs: number } => ({ count: 0, workMs: 0, excessMs: 0 });

/**
 * Checks that a starved route really needs its pool's resource. Two resources can saturate in the same instant,
 * and a route of lower priority would then be refused while its own stands idle. The route is lent slots
 * beyond the limit: if that costs the others little throughput, it need not wait behind them.
 */
export class Audit {
  guest: RouteState | undefined = undefined;
  guestSlots = 0;
  readonly #cleared = new WeakMap<RouteState, { at: number; forMs: number }>();
  #since = 0;
  #ofGuest = noCompletions();
  #ofOthers = noCompletions();
  #throughputBefore = 0;

  restart(now: number): void {
    this.guest = undefined;
    this.#since = now;
    if (this.#ofOthers.count + this.#ofGuest.count === 0) return;
    this.#ofGuest = noCompletions();
    this.#ofOthers = noCompletions();
  }

  record(route: RouteState, latencyMs: number, weightMs: number): void {
    const completions = route === this.guest ? this.#ofGuest : this.#ofOthers;
    completions.count++;
    completions.workMs += weightMs;
    completions.excessMs += latencyMs - weightMs;
  }

  /** Call while the limit is being held. Returns a route that has proved not to belong. */
  review(now: number, limit: number, members: Iterable<RouteState>): RouteState | undefined {
    const { guest } = this;
    const [ofGuest, ofOthers] = [this.#ofGuest, this.#ofOthers];
    const elapsedMs = now - this.#since;
    if (elapsedMs < (guest ? 3 * guest.profile.usualMs : FIRST_AFTER_MS)) return undefined;
    const throughput = ofOthers.workMs / elapsedMs;
    // A plain loss ends the loan early.
    const lost = guest && ofOthers.count >= SAMPLES / 10 && throughput < 0.9 * KEPT * this.#throughputBefore;
    if (ofOthers.count < SAMPLES && !lost) return undefined;
    this.restart(now);
    if (guest) {
      this.#cleared.set(guest, { at: now, forMs: 4 * (this.#cleared.get(guest)?.forMs ?? FIRST_AFTER_MS) });
      // A light route costs the others little either way, so it must show that it does not meet their queue.
      const telling = ofGuest.workMs > 0.35 * ofOthers.workMs;
      const unqueued = ofGuest.excessMs / ofGuest.count < ofOthers.excessMs / ofOthers.count / 4;
      return throughput > KEPT * this.#throughputBefore && (telling || unqueued) ? guest : undefined;
    }
    this.#throughputBefore = throughput;
    this.guestSlots = Math.ceil(GUEST_SHARE * limit);
    for (const route of members) {
      const cleared = this.#cleared.get(route);
      // Nothing starts while the last loan drains, which takes about a latency and starves nobody.
      const starved =
        now - route.profile.startedAt > Math.max(STARVED_MS, 3 * route.profile.usualMs) &&
        now - route.queuedAt < STARVED_MS;
      if (starved && (!cleared || now > cleared.at + cleared.forMs)) this.guest = route;
    }
    return undefined;
  }
}
