import { Gate } from '../admission/gate.ts';
import { Chain, type Link } from '../base/chain.ts';
import { clamp } from '../base/clamp.ts';
import type { Pools } from './pools.ts';
import type { RouteState } from './route-state.ts';
import { type Ending, isEnding, SLOT, type Ticket } from './ticket.ts';

const SWEPT_AT_ONCE = 250;
/** Younger work is left alone: a body or an answer that takes less than this is no slow client. */
const SETTLED_MS = 20;
/** Older work is waiting on something, and no longer loads the process. */
const LOADS_PROCESS_MS = 1000;
/** Work that outlasts this, and ten times its route's latency, is a long poll or is lost. */
const LONG_LIVED_MS = 30_000;
/** A handler whose client left may never answer, so its slot is not held for ever. */
const ABANDONED_HOLD_MS = 5000;
const STALL_AFTER = 20;
/** A route that has never answered may be a long poll, whose clients leave as a matter of course. */
const STALL_UNKNOWN_AFTER = 10_000;

/** Work that has started: which slots it holds, and when it gives them back. Each is given back once. */
export class Running {
  /** Work whose handler has returned before the work ended. */
  readonly pending = new Chain<Ticket>();
  /** How many of `pending` are requests. */
  requests = 0;
  #cursor: Link<Ticket> | undefined = undefined;
  readonly #process: Gate<Ticket>;
  readonly #pools: Pools;

  constructor(process: Gate<Ticket>, pools: Pools) {
    this.#process = process;
    this.#pools = pools;
  }

  begin(ticket: Ticket, now: number): void {
    ticket.state = 'running';
    ticket.startedAt = now;
    if (ticket.rank === 0) return;
    ticket.route.profile.start(now);
    this.#take(ticket, now, SLOT.route | (ticket.request ? SLOT.process : 0) | (ticket.cap ? SLOT.cap : 0));
  }

  keep(ticket: Ticket): void {
    ticket.link = this.pending.push(ticket);
    if (ticket.request) this.requests++;
  }

  end(ticket: Ticket, now: number, ending: Ending): void {
    const { route, link, slots } = ticket;
    ticket.state = 'ended';
    this.#release(ticket, now, slots);
    if (link) {
      if (this.#cursor === link) this.#cursor = link.next;
      this.pending.remove(link);
      ticket.link = undefined;
      if (ticket.request) this.requests--;
    }
    // Counting and learning come last, so that a fault in them leaks nothing.
    route.tally(ticket.rank).complete(now - ticket.arrivedAt);
    if (ending === 'ignored' || (slots & SLOT.route) === 0) return;
    if (route.stall) this.#unstall(route);
    // What never left the event loop, or was degraded, says nothing of what the route waits on.
    if (!link || ticket.degraded) return;
    route.abandoned = 0;
    route.overtakenAt = ticket.startedAt;
    this.#pools.complete(route, now, now - ticket.startedAt, ending === 'success');
  }

  /** Looks at some pending work, in turn, for what no event reports. */
  sweep(now: number): void {
    this.#cursor ??= this.pending.first;
    for (let count = 0; this.#cursor && count < SWEPT_AT_ONCE; count++) {
      const ticket = this.#cursor.item;
      this.#cursor = this.#cursor.next;
      if (now - ticket.startedAt >= SETTLED_MS) this.#check(ticket, now);
    }
  }

  #check(ticket: Ticket, now: number): void {
    const ageMs = now - ticket.startedAt;
    const progress = ticket.transport.progress(ticket);
    if (ageMs > LOADS_PROCESS_MS) this.#release(ticket, now, SLOT.process);
    if (progress === 'gone') return this.#abandon(ticket, now);
    if (isEnding(progress)) return this.end(ticket, now, 'ignored');

    const longLived = ageMs > Math.max(LONG_LIVED_MS, 10 * ticket.route.profile.recentMs);
    if (progress === 'streaming' || longLived) {
      // An operator's own cap means the work, however long it takes.
      if (ticket.slots & SLOT.cap) this.#release(ticket, now, SLOT.process | SLOT.route);
      else this.end(ticket, now, 'ignored');
    } else if (progress === 'uploading') this.#release(ticket, now, ticket.slots);
    else if (ticket.slots === 0 && ticket.rank > 0) this.begin(ticket, now);
  }

  #abandon(ticket: Ticket, now: number): void {
    const { route } = ticket;
    const { usualMs, samples } = route.profile;
    const ageMs = now - ticket.startedAt;
    if ((ticket.slots & SLOT.route) === 0) return this.end(ticket, now, 'ignored');
    if (ticket.goneAt === 0) {
      ticket.goneAt = now;
      if (ageMs > 4 * usualMs) route.pool?.control.noteAbandoned(now);
      const enough = Math.max(samples > 0 ? STALL_AFTER : STALL_UNKNOWN_AFTER, route.inFlight / 2);
      if (ageMs > 4 * usualMs && ++route.abandoned >= enough) this.#stall(route);
    }
    // Once much later work has completed, this is lost and not merely slow.
    const overtaken = route.overtakenAt - ticket.startedAt > Math.max(1000, 10 * usualMs);
    const holdMs = clamp(10 * usualMs, ABANDONED_HOLD_MS, LONG_LIVED_MS);
    if (overtaken || now - ticket.goneAt > holdMs) this.end(ticket, now, 'ignored');
  }

  #stall(route: RouteState): void {
    route.stall ??= new Gate<Ticket>(route.name, 'abandoned');
    route.stall.limit = 0;
  }

  #unstall(route: RouteState): void {
    route.stall!.limit = Infinity;
    route.stall!.mayShed = false;
    route.stall = undefined;
  }

  #take(ticket: Ticket, now: number, slots: number): void {
    ticket.slots = slots;
    if (slots & SLOT.process) this.#process.enter(now);
    if (slots & SLOT.cap) ticket.cap!.enter(now);
    ticket.route.inFlight++;
    ticket.route.pool?.enter(ticket.route, now);
  }

  #release(ticket: Ticket, now: number, wanted: number): void {
    const slots = ticket.slots & wanted;
    ticket.slots &= ~slots;
    if (slots & SLOT.process) this.#process.leave(now);
    if (slots & SLOT.cap) ticket.cap!.leave(now);
    if ((slots & SLOT.route) === 0) return;
    ticket.route.inFlight--;
    ticket.route.pool?.gate.leave(now);
  }
}
