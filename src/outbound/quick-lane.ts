import { Chain, type Link } from '../base/chain.ts';
import type { Clock } from '../base/clock.ts';
import type { Engine } from '../engine/engine.ts';
import type { RouteState } from '../engine/route-state.ts';

/** Work that has started without a ticket. */
export interface Unticketed {
  /** It is still running, and must now take its slot. */
  takeTicket(): void;
}

const QUICK_MS = 1;
/** The lane opens after this many quick calls in a row, and after far more once a call has outstayed it. */
const PROOF = { atFirst: 16, afterOutstaying: 1000 };
const TIMED_EVERY = 64;

/**
 * Spares work that ends within its own turn of the event loop, such as a cache hit, the cost of the gate. Such work
 * cannot queue anywhere, so the gate learns nothing from it. Whatever is still running when the turn ends, or when
 * the gate stops being clear, takes its slot then. So limits hold exactly.
 */
export class QuickLane {
  /** When the lane was first used in this turn: near enough to the start of any call in it. */
  turnAt = 0;
  readonly #engine: Engine;
  readonly #gate: RouteState;
  readonly #clock: Clock;
  readonly #soon: (task: () => void) => void;
  readonly #running = new Chain<Unticketed>();
  #proofNeeded = PROOF.atFirst;
  #calls = 0;
  #inTurn = false;

  constructor(engine: Engine, gate: RouteState, clock: Clock, soon: (task: () => void) => void) {
    this.#engine = engine;
    this.#gate = gate;
    this.#clock = clock;
    this.#soon = soon;
  }

  /** Undefined if the work must go through the gate. Ask for all work, `eligible` or not, to keep the gate's count true. */
  enter(work: Unticketed, eligible: boolean): Link<Unticketed> | undefined {
    const open = eligible && this.#proofNeeded === 0;
    if (!open && this.#running.size === 0) return undefined;
    if (!this.#engine.work.isClear(this.#gate, this.#running.size)) return void this.#issueTickets();
    if (!open || ++this.#calls % TIMED_EVERY === 0) return undefined;
    if (!this.#inTurn) this.#beginTurn();
    return this.#running.push(work);
  }

  leave(link: Link<Unticketed>, rank: number): void {
    this.#running.remove(link);
    this.#engine.work.countInstant(this.#gate, rank);
  }

  /** Hears of each call that went through the gate, once the gate has. */
  noteTimed(): void {
    if (this.#gate.profile.recentMs >= QUICK_MS) this.#proofNeeded = Math.max(this.#proofNeeded, PROOF.atFirst);
    else if (this.#proofNeeded > 0) this.#proofNeeded--;
  }

  #beginTurn(): void {
    this.#inTurn = true;
    this.turnAt = this.#clock.now();
    this.#soon(() => {
      this.#inTurn = false;
      this.#issueTickets();
    });
  }

  #issueTickets(): void {
    for (let link = this.#running.first; link; link = this.#running.first) {
      this.#proofNeeded = PROOF.afterOutstaying;
      this.#running.remove(link);
      link.item.takeTicket();
    }
  }
}
