/**
 * Weighs two accounts of a growing in-flight count. At a saturated resource, completions come at a level
 * rate. At one that is merely slow, they come in proportion to the number in flight, or later still.
 */
export class Flatness {
  #count = 0;
  #startedAt = 0;
  #lastAt = 0;
  #lastInFlight = 0;
  #busyMs = 0;
  #logInFlight = 0;

  constructor(now = 0, inFlight = 0) {
    this.restart(now, inFlight);
  }

  restart(now: number, inFlight: number): void {
    this.#startedAt = this.#lastAt = now;
    this.#lastInFlight = inFlight;
    this.#count = this.#busyMs = this.#logInFlight = 0;
  }

  add(now: number, inFlight: number): void {
    const between = (inFlight + this.#lastInFlight) / 2 + 1;
    this.#busyMs += between * (now - this.#lastAt);
    this.#logInFlight += Math.log(between);
    this.#lastAt = now;
    this.#lastInFlight = inFlight;
    this.#count++;
  }

  /** The log of the likelihood ratio, level rate over proportional. By chance it exceeds x about once in e^x. */
  get evidence(): number {
    const elapsedMs = this.#lastAt - this.#startedAt;
    return elapsedMs > 0 ? this.#count * Math.log(this.#busyMs / elapsedMs) - this.#logInFlight : 0;
  }
}
