import type { Gate } from '../admission/gate.ts';
import { PRIORITIES } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { RouteState } from './route-state.ts';
import type { Decision, Shedding } from './snapshot.ts';
import type { Ticket } from './ticket.ts';

/** Shedding is over when nothing has been refused for this long. */
const QUIET_MS = 2000;

/** Counts decisions, tells the listener of them, and knows whether the service is shedding. */
export class Ledger {
  listener: ((decision: Decision) => void) | undefined = undefined;
  readonly #shedAt = PRIORITIES.map(() => -Infinity);
  #gate: Gate<Ticket> | undefined = undefined;
  #reason: Reason = 'event-loop';

  /** `shadowed` is why the work would have been refused. */
  admit(ticket: Ticket, now: number, shadowed: Reason | undefined): void {
    const tally = ticket.route.tally(ticket.rank);
    const waitMs = ticket.wait ? now - ticket.arrivedAt : 0;
    tally.admitted++;
    if (ticket.wait) tally.delay(waitMs);
    if (ticket.degraded) tally.degraded++;
    if (shadowed) this.refuse(ticket.route, ticket.rank, shadowed, 'shadow', 0);
    else if (this.listener) this.#tell(ticket.degraded ? 'degraded' : 'admitted', ticket.route, ticket.rank, waitMs);
  }

  refuse(
    route: RouteState,
    rank: number,
    reason: Reason,
    how: 'refused' | 'redirected' | 'shadow',
    waitMs: number,
  ): void {
    route.tally(rank).refuse(reason, how === 'shadow');
    if (this.listener) this.#tell(how === 'shadow' ? 'refused' : how, route, rank, waitMs, reason, how === 'shadow');
  }

  noteOverload(gate: Gate<Ticket>, rank: number, now: number): void {
    this.#shedAt[rank] = now;
    this.#gate = gate;
    this.#reason = gate.reason;
  }

  shedding(now: number): Shedding | undefined {
    const priority = PRIORITIES.find((_, rank) => now - this.#shedAt[rank]! < QUIET_MS);
    if (!priority || !this.#gate) return undefined;
    const { name, limit } = this.#gate;
    return { reason: this.#reason, priority, gate: name, limit: limit === Infinity ? undefined : limit };
  }

  #tell(
    outcome: Decision['outcome'],
    route: RouteState,
    rank: number,
    waitMs: number,
    reason?: Reason,
    shadow = false,
  ): void {
    this.listener?.({
      outcome,
      route: route.name,
      kind: route.kind,
      priority: PRIORITIES[rank]!,
      waitMs,
      reason,
      shadow,
    });
  }
}
