import type { Clock } from '../base/clock.ts';
import type { ControllerKind } from '../limit/controller.ts';
import { Pace } from '../rate/pace.ts';
import { AutoPace } from './pacer-auto.ts';

export type PacerRefusal = 'queue-full' | 'deadline' | 'closing';

export interface Waiter {
  readonly arrivedAt: number;
  /** True once whatever it waits for is shutting down. */
  readonly closing: boolean;
  start(): void;
  refuse(reason: PacerRefusal): void;
}

export interface PacerSettings {
  /** Infinity for no pacing. */
  readonly perSecond: number | 'auto';
  readonly controller: ControllerKind;
  readonly maxWaiting: number;
  readonly maxWaitMs: number;
}

/** How often the line is searched for waiters that have run out of time or lost their server. */
const SWEEP_MS = 50;

/** Starts work at an even rate, in order of arrival. It has a timer only while something waits. */
export class Pacer {
  readonly #clock: Clock;
  readonly #pace: Pace;
  readonly #pressure: () => number;
  readonly #line = new Set<Waiter>();
  /** Served only when the line is empty. */
  readonly #doubtful = new Set<Waiter>();
  #settings: PacerSettings = { perSecond: Infinity, controller: 'aimd', maxWaiting: 0, maxWaitMs: 0 };
  #auto: AutoPace | undefined;
  #perSecond = Infinity;
  #passed = 0;
  #releasing = false;
  #sweepAt = 0;
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, pressure: () => number) {
    this.#clock = clock;
    this.#pressure = pressure;
    this.#pace = new Pace({ count: 1, windowMs: 1000 }, clock);
  }

  get waiting(): number {
    return this.#line.size + this.#doubtful.size;
  }

  get perSecond(): number {
    this.#follow(this.waiting > 0);
    return this.#perSecond;
  }

  /** Waiters keep their places, and go on at the new pace. */
  configure(settings: PacerSettings): void {
    const { perSecond, controller } = (this.#settings = settings);
    this.#auto = perSecond === 'auto' ? new AutoPace(controller, this.#pressure, this.#perSecond) : undefined;
    if (perSecond !== 'auto') this.#setRate(perSecond);
    this.#wakeIn(0);
  }

  /** Starts everything that waits, whatever the pace, from the next timer on. */
  releaseAll(): void {
    this.#releasing = this.waiting > 0;
    this.#wakeIn(0);
  }

  /** Takes a turn if one is free now. Otherwise the caller may `enqueue`. */
  tryPass(): boolean {
    if (this.waiting > 0) return false;
    this.#follow(false);
    return this.#takeTurn() === 0;
  }

  enqueue(waiter: Waiter): void {
    if (this.waiting >= this.#settings.maxWaiting) return waiter.refuse('queue-full');
    this.#line.add(waiter);
    if (this.#cancelTimer === undefined) this.#wakeIn(0);
  }

  /** For shadow mode: books the turn that an arrival would get, and says what would become of it. */
  rehearse(): 'passed' | 'delayed' | PacerRefusal {
    this.#follow(false);
    this.#passed++;
    if (this.#perSecond === Infinity) return 'passed';
    const { maxWaiting, maxWaitMs } = this.#settings;
    const fullAtMs = (maxWaiting * 1000) / this.#perSecond;
    const { granted, waitMs } = this.#pace.reserve(Math.min(maxWaitMs, fullAtMs));
    if (granted) return waitMs === 0 ? 'passed' : 'delayed';
    return fullAtMs < maxWaitMs ? 'queue-full' : 'deadline';
  }

  /** Moves a waiter whose client may have left behind all those whose clients are surely there. */
  doubt(waiter: Waiter): void {
    if (this.#line.delete(waiter)) this.#doubtful.add(waiter);
  }

  remove(waiter: Waiter): void {
    if (!this.#line.delete(waiter)) this.#doubtful.delete(waiter);
    if (this.waiting === 0) this.#wakeIn(0);
  }

  #drain(): void {
    let nextTurnMs = 0;
    try {
      this.#follow(true);
      if (this.#clock.now() >= this.#sweepAt) this.#sweep();
      for (const line of [this.#line, this.#doubtful]) {
        for (const waiter of line) {
          const { closing } = waiter;
          if (!closing && (nextTurnMs = this.#takeTurn()) > 0) return;
          line.delete(waiter);
          if (closing) waiter.refuse('closing');
          else waiter.start();
          // Starting can take longer than a turn lasts, so without this the loop might never yield.
          if (this.#clock.now() >= this.#sweepAt) return;
        }
      }
    } finally {
      // `start` runs the app's code. What that throws passes through, and must not strand the others.
      this.#wakeIn(Math.min(nextTurnMs, SWEEP_MS));
    }
  }

  #sweep(): void {
    const now = this.#clock.now();
    this.#sweepAt = now + SWEEP_MS;
    const expiredBy = this.#releasing ? -Infinity : now - this.#settings.maxWaitMs;
    for (const line of [this.#line, this.#doubtful]) {
      for (const waiter of line) {
        const { closing } = waiter;
        if (!closing && waiter.arrivedAt > expiredBy) continue;
        line.delete(waiter);
        waiter.refuse(closing ? 'closing' : 'deadline');
      }
    }
  }

  /** 0 if a turn was taken, or else the time until the next. */
  #takeTurn(): number {
    const waitMs = this.#perSecond === Infinity || this.#releasing ? 0 : this.#pace.reserve().waitMs;
    if (waitMs === 0) this.#passed++;
    return waitMs;
  }

  #follow(backlogged: boolean): void {
    if (this.#auto === undefined) return;
    this.#auto.adjust(this.#clock.now(), this.#passed, backlogged);
    this.#setRate(this.#auto.perSecond);
  }

  #setRate(perSecond: number): void {
    if (perSecond === this.#perSecond) return;
    this.#perSecond = perSecond;
    if (perSecond < Infinity) this.#pace.setRate({ count: perSecond, windowMs: 1000 });
  }

  #wakeIn(delayMs: number): void {
    this.#cancelTimer?.();
    if (this.waiting === 0) this.#releasing = false;
    this.#cancelTimer = this.waiting > 0 ? this.#clock.after(delayMs, () => this.#drain()) : undefined;
  }
}
