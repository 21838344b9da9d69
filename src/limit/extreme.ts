/** The least or greatest of the values in the last one or two windows. */
export class Extreme {
  readonly #pick: (a: number, b: number) => number;
  readonly #windowMs: number;
  #earlier = 0;
  #recent = 0;
  #endsAt = -Infinity;

  constructor(pick: (a: number, b: number) => number, windowMs: number) {
    this.#pick = pick;
    this.#windowMs = windowMs;
  }

  add(now: number, value: number): number {
    if (now >= this.#endsAt) {
      this.#earlier = now - this.#endsAt < this.#windowMs ? this.#recent : value;
      this.#recent = value;
      this.#endsAt = now + this.#windowMs;
    }
    this.#recent = this.#pick(this.#recent, value);
    return this.#pick(this.#earlier, this.#recent);
  }
}
