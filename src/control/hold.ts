import { type Controller, type ControllerKind, createController } from './controller.ts';
import type { Knee } from './knee.ts';
import type { Window } from './window.ts';

/** Throughput that leaves this band around the knee's calls for a probe. */
const DRIFT_BAND = 1.35;
/** A new hold must move quickly. After this many windows, longer ones keep noise out of the limit. */
const SETTLING_WINDOWS = 6;

/** Keeps a limit just above a known knee, from one experiment to the next. */
export class Hold {
  /** Windows in a row that found no queue at the resource. */
  growths = 0;
  #drifts = 0;
  #windows = 0;
  #controller: Controller;

  constructor(kind: ControllerKind) {
    this.#controller = createController(kind);
  }

  use(kind: ControllerKind): void {
    this.#controller = createController(kind);
  }

  /** Whether throughput has been so far from the knee's, for so long, that the knee may have moved. */
  get drifted(): boolean {
    return this.#drifts >= 3;
  }

  /** The relative error at which a window may end. */
  get precision(): number {
    return this.#windows < SETTLING_WINDOWS ? 0.05 : 0.035;
  }

  next(limit: number, knee: Knee, window: Window, stretch: number, throughput: number): number {
    const { binding, successes, failures, error } = window;
    this.#windows++;
    const drift = binding ? Math.abs(Math.log(throughput / knee.throughput)) / Math.log(DRIFT_BAND) : 0;
    this.#drifts = drift > 1 ? this.#drifts + drift : 0;

    const mayRise = binding && successes > failures;
    if (mayRise && throughput * (stretch * (1 + Math.min(error, 0.1)) - knee.scale) < 0.3 * knee.slack) {
      // Nothing queues at the resource, so the limit is far too low, and small steps would refuse work for long.
      return limit * Math.min(2, 1 + 0.1 * 2 ** this.growths++);
    }
    this.growths = 0;
    return Math.max(1, this.#controller.next(limit, (throughput * stretch) / knee.limitFor(throughput), mayRise));
  }
}
