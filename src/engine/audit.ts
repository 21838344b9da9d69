import type { RouteState } from './route-state.ts';

const FIRST_AFTER_MS = 2000;
const STARVED_MS = 1000;
const SAMPLES = 250;
/** If the route does share the resource, it takes about 40% of it from the others. */
const GUEST_SHARE = 0.7;
const KEPT = 0.83;
/** A glance lends too little to disturb the others, and ends after this many of the guest's completions. */
const GLANCE = { share: 0.05, samples: 8 };

class Completions {
  count = 0;
  workMs = 0;
  excessMs = 0;

  get meanExcessMs(): number {
    return this.excessMs / this.count;
  }
}

/**
 * Checks that a starved route really needs its pool's resource. Two resources can saturate in the same instant,
 * and a route of lower priority would then be refused while its own stands idle. The route is lent a slot or so
 * beyond the limit: if it plainly meets the others' queue, it belongs. If not, it is lent many: if that costs the
 * others little throughput, it need not wait behind them.
 */
export class Audit {
  guest: RouteState | undefined = undefined;
  guestSlots = 0;
  readonly #cleared = new WeakMap<RouteState, { at: number; forMs: number }>();
  #glancing = false;
  #since = 0;
  #ofGuest = new Completions();
  #ofOthers = new Completions();
  #throughputBefore = 0;

  restart(now: number): void {
    this.guest = undefined;
    this.#since = now;
    if (this.#ofOthers.count + this.#ofGuest.count === 0) return;
    this.#ofGuest = new Completions();
    this.#ofOthers = new Completions();
  }

  record(route: RouteState, latencyMs: number, weightMs: number): void {
    const completions = route === this.guest ? this.#ofGuest : this.#ofOthers;
    completions.count++;
    completions.workMs += weightMs;
    completions.excessMs += latencyMs - weightMs;
  }

  /** Call while the limit is being held. Returns a route that has proved not to belong. */
  review(now: number, limit: number, members: Iterable<RouteState>): RouteState | undefined {
    if (!this.guest) this.#invite(now, limit, members);
    else if (this.#glancing) this.#reviewGlance(now, limit, this.guest);
    else return this.#reviewLoan(now, this.guest);
    return undefined;
  }

  #invite(now: number, limit: number, members: Iterable<RouteState>): void {
    const elapsedMs = now - this.#since;
    if (elapsedMs < FIRST_AFTER_MS || this.#ofOthers.count < SAMPLES) return;
    this.#throughputBefore = this.#ofOthers.workMs / elapsedMs;
    this.restart(now);
    this.#glancing = true;
    this.guestSlots = Math.ceil(GLANCE.share * limit);
    for (const route of members) {
      const cleared = this.#cleared.get(route);
      const { startedAt, usualMs } = route.profile;
      // Nothing starts while the last loan drains, which takes about a latency and starves nobody.
      const starved = now - startedAt > Math.max(STARVED_MS, 3 * usualMs) && now - route.queuedAt < STARVED_MS;
      if (starved && (!cleared || now > cleared.at + cleared.forMs)) this.guest = route;
    }
  }

  #reviewGlance(now: number, limit: number, guest: RouteState): void {
    const [ofGuest, ofOthers] = [this.#ofGuest, this.#ofOthers];
    if (ofGuest.count < GLANCE.samples && ofOthers.count < SAMPLES) return;
    const { seasoned, spreadMs } = guest.profile;
    const doubtMs = Math.abs(ofGuest.meanExcessMs - ofOthers.meanExcessMs) + (2 * spreadMs) / Math.sqrt(ofGuest.count);
    this.restart(now);
    if (seasoned && doubtMs < ofOthers.meanExcessMs / 2) return this.#clear(now, guest);
    this.guest = guest;
    this.guestSlots = Math.ceil(GUEST_SHARE * limit);
    this.#glancing = false;
  }

  #reviewLoan(now: number, guest: RouteState): RouteState | undefined {
    const [ofGuest, ofOthers] = [this.#ofGuest, this.#ofOthers];
    const elapsedMs = now - this.#since;
    if (elapsedMs < 3 * guest.profile.usualMs) return undefined;
    const kept = ofOthers.workMs / elapsedMs / this.#throughputBefore;
    // A plain loss ends the loan early.
    const lost = ofOthers.count >= SAMPLES / 10 && kept < 0.9 * KEPT;
    if (ofOthers.count < SAMPLES && !lost) return undefined;
    this.restart(now);
    this.#clear(now, guest);
    // A light route costs the others little either way, so it must show that it does not meet their queue.
    const telling = ofGuest.workMs > 0.35 * ofOthers.workMs;
    const unqueued = ofGuest.meanExcessMs < ofOthers.meanExcessMs / 4;
    return kept > KEPT && (telling || unqueued) ? guest : undefined;
  }

  #clear(now: number, route: RouteState): void {
    this.#cleared.set(route, { at: now, forMs: 4 * (this.#cleared.get(route)?.forMs ?? FIRST_AFTER_MS) });
  }
}
