import type { Resource } from './resource.ts';

/** While a pool is sampled, so many acquisitions pass for each that takes a lease. */
const PASSES_PER_LEASE = 32;
/** At a lower rate, leases cost under a hundredth of a core. */
const LEAST_PER_MS = 2;
/** Sampling begins this far below the latency that ends it, so that it does not come and go. */
const MARGIN = 4;

/**
 * Leaves a busy pool to its own queue while that is too short to be worth putting in order. A sample's lease then
 * includes its wait in the library, so the samples give the pool's latency and, by Little's law, its users.
 */
export class Sampler {
  active = false;
  /** While active, those that hold a slot or wait for one. */
  users = 0;
  #passed = 0;
  #leased = 0;
  #reviewedAt = 0;
  #busyMs = 0;
  #endedAt = 0;
  /** Leases granted before this may have waited in the library. */
  #exactFrom = 0;

  /** Whether an acquisition may go without a lease. */
  pass(): boolean {
    if (!this.active || this.#passed >= PASSES_PER_LEASE * this.#leased) return false;
    this.#passed++;
    return true;
  }

  noteLease(): void {
    this.#leased++;
  }

  /** Call as a lease ends. Returns whether its time was all the resource's own. */
  isExact(grantedAt: number, now: number): boolean {
    // The library serves in order, so nothing that passed is still waiting once a later lease has been served.
    if (this.#exactFrom === Infinity && !this.active && grantedAt >= this.#endedAt) this.#exactFrom = now;
    return grantedAt >= this.#exactFrom;
  }

  /** `allowed` is false while each acquisition must be known. Returns whether the samples showed a notable queue. */
  review(now: number, resource: Resource, allowed: boolean, notableMs: number): boolean {
    const { slots, size, limit, waiting } = resource;
    const elapsedMs = now - this.#reviewedAt;
    if (elapsedMs <= 0) return false;
    const asked = this.#passed + this.#leased;
    const leasedMs = slots.busyMs - this.#busyMs;
    this.users = ((leasedMs / elapsedMs + waiting) * asked) / Math.max(1, this.#leased);
    const latencyMs = (this.users * elapsedMs) / Math.max(1, asked);
    const was = this.active;
    const quick = latencyMs < (was ? notableMs : notableMs / MARGIN);
    if (was) slots.busyMs = this.#busyMs + Math.min(size, this.users) * elapsedMs;
    this.active = allowed && limit === size && quick && asked > LEAST_PER_MS * elapsedMs;
    if (this.active) this.#exactFrom = Infinity;
    else if (was) this.#endedAt = now;
    this.#passed = this.#leased = 0;
    this.#reviewedAt = now;
    this.#busyMs = slots.busyMs;
    return was && !quick;
  }
}
