import type { RequestFacts } from '../base/request.ts';
import type { Resolution } from '../policy/router.ts';
import type { Flow, Host } from './flow.ts';
import type { RouteState } from './route-state.ts';
import type { Tally } from './tally.ts';
import { isEnding, Ticket, type Transport } from './ticket.ts';

/** A request that is over in this long is too cheap to be worth timing. */
const QUICK_MS = 0.12;
/** The most requests in a row that go untimed. */
const MOST_PASSES = 255;

/** Leave for a route's next few requests to skip admission. */
export interface Passes {
  readonly resolution: Resolution;
  readonly route: RouteState;
  readonly priority: Ticket['priority'];
  readonly tally: Tally;
  granted: number;
  left: number;
}

/**
 * On a trivial route, tickets and the clock would be most of the agent's cost. So while nothing waits, each
 * request that proves quick earns the next few a pass, and they are counted as having taken as long as it did.
 */
export class FastLane {
  readonly #flow: Flow;
  readonly #host: Host;
  /** By route id. */
  readonly #passes: (Passes | undefined)[] = [];
  #unfinished: { ticket: Ticket; passes: Passes }[] = [];

  constructor(flow: Flow, host: Host) {
    this.#flow = flow;
    this.#host = host;
  }

  /** Call after a request that nothing but its route decided on has run at once. */
  renew(resolution: Resolution, { route, priority, rank }: Ticket): void {
    const { id } = resolution.route;
    let passes = this.#passes[id];
    if (route.lastLatencyMs > QUICK_MS || this.#flow.process.memoryCeiling < Infinity) {
      if (passes) passes.granted = passes.left = 0;
      return;
    }
    if (passes?.resolution !== resolution) {
      passes = this.#passes[id] = { resolution, route, priority, tally: route.tally(rank), granted: 0, left: 0 };
    }
    passes.left = passes.granted = Math.min(MOST_PASSES, 2 * passes.granted + 1);
    this.#flow.scheduler.notePassed(passes.granted, route.lastLatencyMs);
  }

  /** Has each route's next request timed, which bounds what slips through when a route turns costly. */
  revoke(): void {
    for (const passes of this.#passes) if (passes) passes.left = 0;
  }

  /** Spends a pass, if there is one, and counts the request as admitted. */
  take(resolution: Resolution): Passes | undefined {
    const passes = this.#passes[resolution.route.id];
    if (passes?.resolution !== resolution || passes.left === 0) return undefined;
    const { route, tally } = passes;
    if (this.#flow.waiting.gates.size > 0 || route.pool || route.stall || this.#flow.ledger.listener) return undefined;
    passes.left--;
    tally.offered++;
    tally.admitted++;
    return passes;
  }

  ended({ tally, route }: Passes): void {
    tally.complete(Math.min(route.lastLatencyMs, QUICK_MS));
  }

  /** The handler returned before it answered. If it still has not by the end of the turn, it takes slots as usual. */
  follow<Exchange>(passes: Passes, request: RequestFacts, exchange: Exchange, transport: Transport<Exchange>): void {
    const ticket = new Ticket(exchange, transport, passes.route, request, passes.priority, 0);
    if (this.#unfinished.push({ ticket, passes }) === 1) this.#host.loop.defer(this.#collect);
  }

  readonly #collect = (): void => {
    const unfinished = this.#unfinished;
    this.#unfinished = [];
    try {
      for (const { ticket, passes } of unfinished) {
        if (isEnding(ticket.transport.progress(ticket))) this.ended(passes);
        else this.#adopt(ticket, passes);
      }
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
  };

  #adopt(ticket: Ticket, passes: Passes): void {
    passes.granted = passes.left = 0;
    passes.route.lastLatencyMs = Infinity;
    ticket.arrivedAt = this.#host.loop.now();
    this.#flow.running.begin(ticket, ticket.arrivedAt);
    this.#flow.keep(ticket);
    ticket.transport.watch(ticket);
  }
}
