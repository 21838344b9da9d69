import { type Controller, type ControllerKind, createController } from './controller.ts';

/** The least share of time in which a request may run. Without a trickle, shedding would never end. */
const LEAST_LIMIT = 0.02;
/** Samples in which the limit holds nothing back before it is lifted. */
const CALM_SAMPLES = 20;

/** The concurrency limit that holds a signal of the whole process at its target. Below 1, it is a duty cycle. */
export class PressureLimit {
  limit = Infinity;
  #controller: Controller;
  #calmSamples = 0;

  constructor(kind: ControllerKind) {
    this.#controller = createController(kind);
  }

  use(kind: ControllerKind): void {
    this.#controller = createController(kind);
  }

  /** `concurrency` is the mean number in flight while `pressure` was measured. */
  review(pressure: number, concurrency: number, binding: boolean): void {
    if (this.limit === Infinity) {
      // Pressure that no request is causing cannot be relieved by refusing one.
      if (pressure <= 1 || concurrency < LEAST_LIMIT) return;
      this.limit = concurrency;
    }
    this.#calmSamples = binding || pressure > 1 ? 0 : this.#calmSamples + 1;
    // Cutting a limit that is far above what runs would change nothing.
    const effective = pressure > 1 ? Math.min(this.limit, 2 * concurrency) : this.limit;
    const next = Math.max(LEAST_LIMIT, this.#controller.next(effective, pressure, binding));
    this.limit = this.#calmSamples >= CALM_SAMPLES ? Infinity : next;
  }
}
