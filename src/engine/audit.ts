import type { RouteState } from './route-state.ts';

const FIRST_AFTER_MS = 2000;
const STARVED_MS = 1000;
const SAMPLES = 250;
/** If the route does share the resource, it takes about 40% of it from the others. */
const GUEST_SHARE = 0.7;
const KEPT = 0.83;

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
  #count = 0;
  #workMs = 0;
  #throughputBefore = 0;

  restart(now: number): void {
    this.guest = undefined;
    this.#since = now;
    this.#count = this.#workMs = 0;
  }

  record(route: RouteState, weightMs: number): void {
    if (route === this.guest) return;
    this.#count++;
    this.#workMs += weightMs;
  }

  /** Call while the limit is being held. Returns a route that has proved not to belong. */
  review(now: number, limit: number, members: Iterable<RouteState>): RouteState | undefined {
    const { guest } = this;
    const elapsedMs = now - this.#since;
    if (elapsedMs < (guest ? 3 * guest.profile.usualMs : FIRST_AFTER_MS)) return undefined;
    const throughput = this.#workMs / elapsedMs;
    // A plain loss ends the loan early.
    const lost = guest && this.#count >= SAMPLES / 10 && throughput < 0.9 * KEPT * this.#throughputBefore;
    if (this.#count < SAMPLES && !lost) return undefined;
    this.restart(now);
    if (guest) {
      this.#cleared.set(guest, { at: now, forMs: 4 * (this.#cleared.get(guest)?.forMs ?? FIRST_AFTER_MS) });

      return throughput > KEPT * this.#throughputBefore ? guest : undefined;
    }
    this.#throughputBefore = throughput;
    this.guestSlots = Math.ceil(GUEST_SHARE * limit);
    for (const route of members) {
      const cleared = this.#cleared.get(route);
      const starved = now - route.profile.startedAt > STARVED_MS && now - route.queuedAt < STARVED_MS;
      if (starved && (!cleared || now > cleared.at + cleared.forMs)) this.guest = route;
    }
    return undefined;
  }
}
