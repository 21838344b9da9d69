import type { Clock } from '../base/clock.ts';
import type { Refusal } from '../base/refusal.ts';
import type { Rate } from '../policy/policy.ts';
import { RankedQueue, type Ranked } from './ranked-queue.ts';

export interface Slot {
  readonly allowed: boolean;
  readonly retryAfterMs: number;
}

/** Where the right to make one call comes from. The promise never rejects. */
export interface Slots {
  readonly rate: Rate;
  take(): Slot | Promise<Slot>;
  close?(): void;
}

export interface Turn extends Ranked<Turn> {
  /** Called once if `join` said to wait, unless the turn leaves first. It must not throw. */
  proceed(refusal: Refusal | undefined): void;
  cancelTimer: (() => void) | undefined;
}

/** Paces calls. A slot is given out when it comes, not reserved, so that an important call can overtake. */
export class RateQueue {
  readonly #clock: Clock;
  readonly #queue = new RankedQueue<Turn>();
  #slots: Slots | undefined;
  #asking = false;
  #cancelTimer: (() => void) | undefined;
  #nextSlotAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get length(): number {
    return this.#queue.length;
  }

  /** With no slots, everyone who waits goes. */
  setSlots(slots: Slots | undefined): void {
    this.#slots?.close?.();
    this.#slots = slots;
    this.#stopTimer();
    this.#advance();
  }

  /** A call that cannot have its turn within `maxWaitMs` is refused at once. */
  join(turn: Turn, maxWaitMs: number, maxLength: number): 'go' | 'wait' | Refusal {
    if (!this.#slots) return 'go';
    if (this.#queue.length === 0 && !this.#asking && this.#ask(this.#slots)) return 'go';
    const refusal = this.#refusalAt(turn.rank);
    if (refusal.retryAfterMs > maxWaitMs) {
      this.#stopIfEmpty();
      return refusal;
    }
    if (this.#queue.length >= maxLength) {
      const loser = this.#queue.lastBelow(turn.rank);
      if (!loser) return { ...refusal, reason: 'queue-full' };
      this.#queue.push(turn);
      this.#refuse(loser, { ...refusal, reason: 'queue-full' });
    } else this.#queue.push(turn);
    // Overtaking, or other instances, can make the wait longer than it looked.
    turn.cancelTimer = this.#clock.after(maxWaitMs, () => this.#refuse(turn, this.#refusalAt(turn.rank)));
    return 'wait';
  }

  leave(turn: Turn): void {
    turn.cancelTimer?.();
    this.#queue.remove(turn);
    this.#stopIfEmpty();
  }

  #refuse(turn: Turn, refusal: Refusal): void {
    this.leave(turn);
    turn.proceed(refusal);
  }

  #refusalAt(rank: number): Refusal {
    const { count = 1, windowMs = 0 } = this.#slots?.rate ?? {};
    const untilNextMs = Math.max(0, this.#nextSlotAt - this.#clock.now());
    return {
      reason: 'rate-limit',
      retryAfterMs: Math.ceil(untilNextMs + (this.#queue.ahead(rank) * windowMs) / count),
    };
  }

  #advance(): void {
    while (this.#queue.length > 0 && !this.#asking && !this.#cancelTimer) {
      if (!this.#slots || this.#ask(this.#slots)) this.#serveNext();
    }
  }

  #serveNext(): void {
    const [turn] = this.#queue.take(1);
    turn?.cancelTimer?.();
    turn?.proceed(undefined);
  }

  /** True if a slot was had at once. If not, the queue moves on by itself when one comes. */
  #ask(slots: Slots): boolean {
    const slot = slots.take();
    if (!('then' in slot)) return this.#accept(slot);
    this.#asking = true;
    void slot.then((late) => {
      this.#asking = false;
      if (this.#accept(late)) this.#serveNext();
      this.#stopIfEmpty();
      this.#advance();
    });
    return false;
  }

  #accept({ allowed, retryAfterMs }: Slot): boolean {
    if (allowed) return true;
    this.#nextSlotAt = this.#clock.now() + retryAfterMs;
    this.#stopTimer();
    this.#cancelTimer = this.#clock.after(Math.max(1, retryAfterMs), () => {
      this.#cancelTimer = undefined;
      this.#advance();
    });
    return false;
  }

  /** The timer holds the process open, so it runs only for someone. */
  #stopIfEmpty(): void {
    if (this.#queue.length === 0) this.#stopTimer();
  }

  #stopTimer(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }
}
