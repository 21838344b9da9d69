import { clamp } from '../base/clamp.ts';

const PROPORTIONAL = 0.1;
const INTEGRAL = 0.5;
const DERIVATIVE = 0.05;
/** One pause for garbage collection must not kick the limit. */
const DERIVATIVE_SMOOTHING = 0.3;

/**
 * PID on logarithms, so that its gains suit any scale. It is in velocity form: the limit itself is the
 * integral, so nothing winds up while the limit is at its floor or out of reach.
 */
export class Pid {
  #error: number | undefined = undefined;
  #slope = 0;

  next(limit: number, pressure: number, binding: boolean): number {
    const error = clamp(-Math.log(pressure), -1.2, 0.6);
    const change = error - (this.#error ?? error);
    const slopeChange = DERIVATIVE_SMOOTHING * (change - this.#slope);
    this.#error = error;
    this.#slope += slopeChange;
    const move = INTEGRAL * error + PROPORTIONAL * change + DERIVATIVE * slopeChange;
    return move > 0 && !binding ? limit : limit * Math.exp(move);
  }
}
