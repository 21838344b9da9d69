import { type Controller, type ControllerKind, createController } from '../limit/controller.ts';

const STEP_MS = 100;
/** Pressure may have another cause, and new clients must still get in. */
const SLOWEST_PER_SECOND = 20;
/** So far below its target the process is plainly healthy, and the controller's small steps would only delay. */
const RELAXED_PRESSURE = 0.5;
const RELAXED_GROWTH = 1.3;

/** The pace that `pace: auto` wants: none while the process is healthy, then whatever holds pressure at its target. */
export class AutoPace {
  perSecond: number;
  readonly #controller: Controller;
  readonly #pressure: () => number;
  #stepAt = -Infinity;
  #passedAtStep = 0;

  /** `pressure` is 1 at the target. */
  constructor(kind: ControllerKind, pressure: () => number, perSecond: number) {
    this.#controller = createController(kind);
    this.#pressure = pressure;
    this.perSecond = perSecond;
  }

  /** `passed` counts every connection so far; `backlogged` says that the pace is holding some back. */
  adjust(now: number, passed: number, backlogged: boolean): void {
    const elapsedMs = now - this.#stepAt;
    if (elapsedMs < STEP_MS) return;
    const actualPerSecond = ((passed - this.#passedAtStep) * 1000) / elapsedMs;
    const isFirstStep = this.#stepAt === -Infinity;
    this.#stepAt = now;
    this.#passedAtStep = passed;
    if (isFirstStep && backlogged) return;
    this.perSecond = Math.max(SLOWEST_PER_SECOND, this.#next(this.#pressure(), actualPerSecond, backlogged));
  }

  #next(pressure: number, actualPerSecond: number, backlogged: boolean): number {
    // Cutting from the actual rate takes effect at once, however far above it the pace was.
    if (pressure >= 1) return this.#controller.next(Math.min(this.perSecond, actualPerSecond), pressure, backlogged);
    if (!backlogged || this.perSecond === Infinity) return Infinity;
    const next = this.#controller.next(this.perSecond, pressure, true);
    return pressure < RELAXED_PRESSURE ? Math.max(next, this.perSecond * RELAXED_GROWTH) : next;
  }
}
