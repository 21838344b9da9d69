import type { Gate } from '../admission/gate.ts';
import type { Reason, Refusal } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import type { Host } from './host.ts';
import type { Ledger } from './ledger.ts';
import type { Queues } from './queues.ts';
import type { Ticket } from './ticket.ts';

/** Queues are looked over at least this often. */
export const SWEEP_MS = 20;
/** Refusing a whole backlog in one turn would hold up the work that matters. */
const LEAST_REFUSAL_BATCH = 32;

/** Holds tickets that cannot start yet, bounds their waits, and turns away those that never will. */
export class WaitingRoom {
  bounds: Policy['queue'];
  readonly #host: Host;
  readonly #queues: Queues;
  readonly #ledger: Ledger;

  constructor(host: Host, queues: Queues, ledger: Ledger, bounds: Policy['queue']) {
    this.#host = host;
    this.#queues = queues;
    this.#ledger = ledger;
    this.bounds = bounds;
  }

  /** Keeps a ticket outside every queue. */
  hold(ticket: Ticket, now: number): void {
    this.#beginWait(ticket);
    this.#limitWait(ticket, now);
  }

  /** A full queue refuses its least wanted, which may be `ticket`. */
  enqueue(ticket: Ticket, gate: Gate<Ticket>, now: number): void {
    if (gate.queued >= this.bounds.maxLength) {
      const loser = gate.leastWanted(ticket.rank) ?? ticket;
      this.shed(loser, 'queue-full', now, gate);
      if (loser === ticket) return;
    }
    ticket.maxWaitMs = ticket.route.maxWaitMs ?? this.bounds.maxWaitMs;
    if (!ticket.wait) this.#beginWait(ticket);
    this.#queues.add(ticket, gate, now);
    this.#limitWait(ticket, now);
  }

  endWait(ticket: Ticket, served: boolean, now: number): void {
    ticket.wait!.cancelTimer?.();
    this.#queues.remove(ticket, served, now);
  }

  /** Refuses a batch of what has waited too long. */
  expire(now: number): void {
    for (const gate of this.#queues.gates) {
      const most = LEAST_REFUSAL_BATCH + gate.queued / 16;
      for (let count = 0, ticket; count < most && (ticket = gate.overdue(now)); count++) {
        if (ticket.transport.progress(ticket) === 'gone') this.cancel(ticket);
        else this.shed(ticket, gate.reason, now, gate);
      }
    }
  }

  /** Takes a waiting ticket out of its queue. Its transport is not told. */
  cancel(ticket: Ticket): void {
    if (ticket.state !== 'waiting') return;
    const now = this.#host.loop.now();
    const { gate } = ticket.wait!;
    this.endWait(ticket, false, now);
    ticket.state = 'ended';
    ticket.claim?.release();
    if (gate?.overloaded) this.#ledger.noteOverload(gate, ticket.rank, now);
    this.#ledger.refuse(ticket.route, ticket.rank, 'client-left', 'refused', now - ticket.arrivedAt);
  }

  /** The retry time is jittered, so that those refused together do not return together. */
  shed(ticket: Ticket, reason: Reason, now: number, overloaded?: Gate<Ticket>): false {
    const retryAfterMs = 1000 * (1 + Math.floor(this.#host.random() * 4));
    return this.refuse(ticket, { reason, retryAfterMs }, now, overloaded);
  }

  /** Always returns false: the handler is not to be called. */
  refuse(ticket: Ticket, refusal: Refusal, now: number, overloaded?: Gate<Ticket>): false {
    const { whenBusy, wait } = ticket;
    const { reporter } = this.#host;
    const redirect = overloaded && typeof whenBusy === 'object' ? whenBusy.redirect : undefined;
    if (wait) this.endWait(ticket, false, now);
    ticket.state = 'ended';
    const answer = (): void => {
      guarded(reporter, 'ledger', () => {
        if (overloaded) this.#ledger.noteOverload(overloaded, ticket.rank, now);
        const how = redirect ? 'redirected' : 'refused';
        this.#ledger.refuse(ticket.route, ticket.rank, refusal.reason, how, now - ticket.arrivedAt);
      });
      try {
        ticket.claim?.release();
        ticket.transport.refuse(ticket, refusal, redirect);
      } catch (error) {
        reporter.fault('refusal', error);
        if (ticket.request) this.#serveInstead(ticket);
      }
    };
    if (wait) wait.scope.runInAsyncScope(answer);
    else answer();
    return false;
  }

  /** Deferred, so that the handler's exceptions are not taken for the agent's. */
  #serveInstead(ticket: Ticket): void {
    const { loop, reporter } = this.#host;
    loop.defer(() => {
      const progress = guarded(reporter, 'refusal', () => ticket.transport.progress(ticket));
      if (progress === 'working' || progress === 'uploading') ticket.transport.start(ticket);
    });
  }

  #beginWait(ticket: Ticket): void {
    ticket.state = 'waiting';
    ticket.wait = { scope: this.#host.captureScope(), gate: undefined, place: undefined, cancelTimer: undefined };
  }

  /** Gates time out their own queues. Only a wait that must end sooner than that needs a timer. */
  #limitWait(ticket: Ticket, now: number): void {
    const wait = ticket.wait!;
    const { loop, reporter } = this.#host;
    const patienceMs = ticket.maxWaitMs - ticket.upstreamMs;
    const endsAt = Math.min(ticket.deadlineAt, wait.gate ? ticket.arrivedAt + patienceMs : Infinity);
    if (endsAt > now + Math.max(this.bounds.maxWaitMs, ticket.maxWaitMs) - SWEEP_MS) return;
    wait.cancelTimer?.();
    wait.cancelTimer = loop.after(endsAt - now, () => {
      const gate = endsAt === ticket.deadlineAt ? undefined : wait.gate;
      guarded(reporter, 'queue', () => this.shed(ticket, gate?.reason ?? 'deadline', loop.now(), gate));
    });
  }
}
