import { clamp } from '../base/clamp.ts';

const DEEPEST_CUT = 0.5;
const LIGHTEST_CUT = 0.95;
/** The step is a share of the limit at the last cut, so that it suits a pool of 1 and a pool of 1,000. */
const STEP_SHARE = 0.025;
/** So many rises without a cut mean that capacity has moved, and the step doubles. */
const RISES_PER_DOUBLING = 4;

/** Additive increase, and a multiplicative decrease as deep as the pressure is high. */
export class Aimd {
  #step = 0;
  #rises = 0;

  next(limit: number, pressure: number, binding: boolean): number {
    if (pressure > 1) {
      this.#step = this.#rises = 0;
      return limit * clamp(1 / pressure, DEEPEST_CUT, LIGHTEST_CUT);
    }
    if (!binding) return limit;
    this.#step ||= limit * STEP_SHARE;
    if (++this.#rises % RISES_PER_DOUBLING === 0) this.#step = Math.min(2 * this.#step, limit / 4);
    return limit + this.#step;
  }
}
