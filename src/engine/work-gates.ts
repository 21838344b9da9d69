import { Gate } from '../admission/gate.ts';
import type { Clock } from '../base/clock.ts';
import { type Priority, rankOf } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { Flow } from './flow.ts';
import { RouteState } from './route-state.ts';
import { Ticket, type Transport } from './ticket.ts';

/** Guards and hosts past this many share one gate. */
const MOST_WORK_GATES = 1000;

export interface WorkSettings {
  readonly maxConcurrency?: number | undefined;
  readonly maxWaitMs?: number | undefined;
}

/** The gates of work that is not a request: guards and outgoing calls. */
export class WorkGates {
  readonly #clock: Clock;
  readonly #flow: Flow;
  readonly #byName = new Map<string, RouteState>();

  constructor(clock: Clock, flow: Flow) {
    this.#clock = clock;
    this.#flow = flow;
  }

  /** Calling it again with `settings` changes them. */
  named(name: string, settings?: WorkSettings): RouteState {
    const key = this.#byName.has(name) || this.#byName.size < MOST_WORK_GATES ? name : 'other';
    let work = this.#byName.get(key);
    if (!work) {
      this.#byName.set(key, (work = new RouteState(key, 'work')));
      this.#flow.routes.add(work);
    }
    if (!settings) return work;
    work.maxWaitMs = settings.maxWaitMs;
    if (settings.maxConcurrency !== undefined) work.cap ??= new Gate<Ticket>(key, 'max-concurrency');
    if (work.cap) work.cap.limit = settings.maxConcurrency ?? Infinity;
    return work;
  }

  /**
   * If the ticket is `running`, the caller starts the work itself. If it is `waiting`, `transport` is told later;
   * if `ended`, it has been told to refuse. `watch` is never called.
   */
  enter<Exchange>(
    work: RouteState,
    exchange: Exchange,
    transport: Transport<Exchange>,
    priority: Priority,
    deadlineAt: number,
  ): Ticket<Exchange> {
    const ticket = new Ticket(exchange, transport, work, undefined, priority, this.#clock.now());
    ticket.deadlineAt = deadlineAt;
    ticket.cap = work.cap;
    if (this.#flow.arrive(ticket, ticket.arrivedAt)) this.#flow.keep(ticket);
    return ticket;
  }

  /** Whether `work` would start at once, with nobody listening, even if `more` of it were running. */
  isClear({ pool, stall, cap }: RouteState, more: number): boolean {
    if (pool || stall || this.#flow.ledger.listener) return false;
    return !cap || (cap.queued === 0 && cap.inFlight + more + 1 <= cap.limit);
  }

  /** Counts work that began while `isClear`, and ended within the same turn of the event loop. */
  countInstant(work: RouteState, rank: number): void {
    const tally = work.tally(rank);
    tally.pass(1);
    tally.complete(0);
  }

  /** Counts a refusal that was made ahead of the gate, as by a breaker. In shadow mode, `enter` follows. */
  countRefusal(work: RouteState, priority: Priority, reason: Reason): void {
    const { enforcing, ledger } = this.#flow;
    if (enforcing) work.tally(rankOf(priority)).offered++;
    ledger.refuse(work, rankOf(priority), reason, enforcing ? 'refused' : 'shadow', 0);
  }
}
