import { Chain } from '../../base/chain.ts';
import { Slots } from '../../limit/slots.ts';
import type { Lease } from './leases.ts';

/**
 * Jobs leave room for a multiple of what requests use. A slot that comes back soon is as good as free, so the multiple
 * grows with how long jobs hold theirs, and is half of its most at `halfAtMs`.
 */
const ROOM = { most: 1.4, halfAtMs: 400 };
const USE_HALF_LIFE_MS = 1000;

/** The background jobs at one resource: those that wait for it, and how much of it they may hold. */
export class JobShare {
  readonly waiters = new Chain<Lease>();
  readonly slots = new Slots();
  #holdMs: number | undefined = undefined;
  #releasedAt = 0;
  /** The mean number of slots that other work holds. */
  #othersUse: number | undefined = undefined;
  #reviewed: { readonly at: number; readonly othersMs: number } | undefined = undefined;

  constructor() {
    this.slots.limit = 1;
  }

  enter(now: number): void {
    if (this.slots.inFlight === 0) this.#releasedAt = now;
    this.slots.add(now, 1);
  }

  leave(now: number, heldMs: number): void {
    this.slots.add(now, -1);
    this.#releasedAt = now;
    this.#holdMs = heldMs + (((this.#holdMs ?? heldMs) - heldMs) * 7) / 8;
  }

  /** `all` are the resource's slots, which count the jobs too. */
  review(now: number, all: Slots): void {
    const { slots } = this;
    const before = this.#reviewed;
    slots.settle(now);
    const othersMs = all.busyMs - slots.busyMs;
    this.#reviewed = { at: now, othersMs };
    if (!before || now <= before.at) return;
    const use = (othersMs - before.othersMs) / (now - before.at);
    this.#othersUse = use + ((this.#othersUse ?? use) - use) * 0.5 ** ((now - before.at) / USE_HALF_LIFE_MS);
    const holdMs = Math.max(this.#holdMs ?? Infinity, slots.inFlight > 0 ? now - this.#releasedAt : 0);
    const room = (Math.max(1, this.#othersUse) * ROOM.most) / (1 + ROOM.halfAtMs / holdMs);
    slots.limit = Math.max(1, all.limit - room);
  }
}
