/** A fractional slot rests for at most this long, and may save up this much unused time. */
const LONGEST_REST_MS = 1000;
const SAVED_MS = 10;

/** Counts work in flight against a limit. Whoever owns it moves the limit. */
export class Slots {
  /** With a fraction, the last slot is open for that share of the time. */
  limit = Infinity;
  inFlight = 0;
  /** In-flight summed over time, up to the last `settle`. */
  busyMs = 0;
  #creditMs = 0;
  #settledAt = 0;

  settle(now: number): void {
    const elapsedMs = now - this.#settledAt;
    if (elapsedMs <= 0) return;
    this.#settledAt = now;
    this.busyMs += this.inFlight * elapsedMs;
    if (this.limit === Infinity) return;
    const fraction = this.limit % 1;
    const earnedMs = (this.inFlight > this.limit ? fraction - 1 : fraction) * elapsedMs;
    this.#creditMs = Math.max(-fraction * LONGEST_REST_MS, Math.min(fraction * SAVED_MS, this.#creditMs + earnedMs));
  }

  /** A negative `count` gives slots back. */
  add(now: number, count: number): void {
    this.settle(now);
    this.inFlight += count;
  }

  /** How long until one more may enter: 0 for now, or Infinity if one must leave first. */
  closedForMs(now: number): number {
    if (this.inFlight + 1 <= this.limit) return 0;
    if (this.inFlight >= this.limit) return Infinity;
    this.settle(now);
    return this.#creditMs > -1e-6 ? 0 : -this.#creditMs / (this.limit % 1);
  }
}
