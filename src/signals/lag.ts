import type { Clock } from '../base/clock.ts';

/**
 * Event-loop lag, as the lateness of a timer. Unlike a histogram that fills only while the loop turns,
 * it reads a block as lag for as long as the block has lasted.
 */
export class LagMeter {
  readonly #clock: Clock;
  #dueAt = Infinity;
  #lateMs = 0;
  #samples = 0;
  #remaining = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The mean since the last call. Then takes `count` samples `everyMs` apart, so an idle process is left in peace. */
  read(count: number, everyMs: number): number {
    const overdueMs = Math.max(0, this.#clock.now() - this.#dueAt);
    const lagMs = Math.max(overdueMs, this.#lateMs / Math.max(1, this.#samples));
    this.#lateMs = this.#samples = 0;
    this.#remaining = count;
    if (this.#dueAt === Infinity) this.#arm(everyMs);
    return lagMs;
  }

  #arm(everyMs: number): void {
    this.#dueAt = this.#clock.now() + everyMs;
    this.#clock.after(everyMs, () => {
      this.#lateMs += Math.max(0, this.#clock.now() - this.#dueAt);
      this.#samples++;
      this.#dueAt = Infinity;
      if (--this.#remaining > 0) this.#arm(everyMs);
    });
  }
}
