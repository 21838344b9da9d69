import type { Gate } from '../admission/gate.ts';
import { TRIVIAL_MS } from '../admission/scheduler.ts';
import type { ProcessLimits } from './process-limits.ts';
import type { Running } from './running.ts';
import type { Ticket } from './ticket.ts';

const STALL_SCOUT_GAP_MS = 250;
/** What reading a request and writing its answer take. */
const LEAST_LOOP_MS = 0.05;

/** Which gate stops a ticket, and who goes next. A ticket waits at one gate at a time, and holds no slot meanwhile. */
export class Queues {
  /** The gates that have waiters, in the order of their turns. */
  readonly gates = new Set<Gate<Ticket>>();
  readonly #process: ProcessLimits;
  readonly #running: Running;

  constructor(process: ProcessLimits, running: Running) {
    this.#process = process;
    this.#running = running;
  }

  /** The first gate that `ticket` cannot pass now, leaving out the one that has just chosen it. */
  blocker(ticket: Ticket, now: number, passed?: Gate<Ticket>): Gate<Ticket> | undefined {
    const { cap, route, rank } = ticket;
    const { stall, pool } = route;
    // A gate with room and waiters is about to start them. One that has had its turn only yields to its betters.
    const ahead = passed ? rank - 1 : rank;
    if (cap && cap !== passed && (cap.closedForMs(now) > 0 || cap.firstRank <= ahead)) return cap;
    if (stall) {
      if (now - route.profile.startedAt < STALL_SCOUT_GAP_MS) return stall;
    } else if (pool?.audit.guest === route) {
      if (route.inFlight >= pool.audit.guestSlots && pool.gate !== passed) return pool.gate;
    } else if (pool && pool.gate !== passed && (pool.gate.closedForMs(now) > 0 || pool.gate.firstRank <= ahead)) {
      return pool.gate;
    }
    const { gate } = this.#process;
    return ticket.request && gate !== passed && this.#closedForMs(gate, now) > 0 ? gate : undefined;
  }

  add(ticket: Ticket, gate: Gate<Ticket>, now: number): void {
    const { route } = ticket;
    ticket.queuedAt = route.queuedAt = now;
    ticket.cost = LEAST_LOOP_MS + (gate === this.#process.gate ? route.loopMs : route.profile.usualMs);
    ticket.wait!.gate = gate;
    ticket.wait!.place = gate.enqueue(ticket, now);
    this.gates.add(gate);
    if (gate === this.#process.gate) gate.mayShed = gate.intervalMs(now) > TRIVIAL_MS;
  }

  remove(ticket: Ticket, served: boolean, now: number): void {
    const wait = ticket.wait!;
    const { gate, place } = wait;
    if (!gate || !place) return;
    wait.place = undefined;
    gate.dequeue(ticket, place, served, now);
    if (gate.queued === 0 || served) this.gates.delete(gate);
    if (gate.queued > 0) this.gates.add(gate);
  }

  readyInMs(now: number): number {
    let soonestMs = Infinity;
    for (const gate of this.gates) soonestMs = Math.min(soonestMs, this.#closedForMs(gate, now));
    return soonestMs;
  }

  /** The open gate with the most important waiter. */
  nextGate(now: number): Gate<Ticket> | undefined {
    let best: Gate<Ticket> | undefined;
    for (const gate of this.gates) {
      if (this.#closedForMs(gate, now) === 0 && (!best || gate.firstRank < best.firstRank)) best = gate;
    }
    return best;
  }

  #closedForMs(gate: Gate<Ticket>, now: number): number {
    const process = this.#process;
    if (gate !== process.gate) return gate.closedForMs(now);
    if (this.#running.requests >= process.memoryCeiling) return Infinity;
    const closedMs = gate.closedForMs(now);
    if (closedMs > 0) process.binding = true;
    return closedMs;
  }
}
