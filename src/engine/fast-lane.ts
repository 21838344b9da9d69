import { PRIORITIES } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Resolution } from '../policy/router.ts';
import type { Flow } from './flow.ts';
import type { Host } from './host.ts';
import type { RouteState } from './route-state.ts';
import { type Admitted, isEnding, Ticket, type Transport } from './ticket.ts';

/** A request that is over in this long is too cheap to be worth timing. */
const QUICK_MS = 0.12;
/** The most requests in a row that go untimed. */
const MOST_PASSES = 255;

/** What is known of a request before it has a ticket. */
export interface Arrival<Exchange = unknown> extends Admitted<Exchange> {
  readonly request: RequestFacts;
  readonly resolution: Resolution;
  readonly rank: number;
  /** Only if the app's code has named it. */
  readonly caller: string | undefined;
  /** It came with no time left. */
  readonly expired: boolean;
}

/** Leave for a route's next few requests to go without a ticket. */
export interface Passes {
  readonly resolution: Resolution;
  readonly route: RouteState;
  /** Whether the route has no rate limit, and `rank` is its own. */
  readonly plain: boolean;
  granted: number;
  left: number;
  /** Requests of this rank are counted here, and added to the route's tally later. */
  readonly rank: number;
  admitted: number;
  completed: number;
}

type Passed = Admitted<unknown> & Pick<Arrival, 'request' | 'rank'>;

interface Unfinished {
  readonly passes: Passes;
  readonly arrival: Passed;
  readonly transport: Transport<unknown>;
}

/**
 * On a trivial route, tickets and the clock would be most of the agent's cost. So while nothing waits, each
 * request that proves quick earns the next few a pass, and they are counted as having taken as long as it did.
 */
export class FastLane {
  readonly #host: Host;
  readonly #flow: Flow;
  readonly #waitingAt: ReadonlySet<unknown>;
  /** By route id. */
  readonly #passes: (Passes | undefined)[] = [];
  #unfinished: Unfinished[] = [];

  constructor(host: Host, flow: Flow) {
    this.#host = host;
    this.#flow = flow;
    this.#waitingAt = flow.queues.gates;
  }

  /** Call after a request with a ticket has run at once. */
  renew(resolution: Resolution, { route, priority, rank, cap, whenBusy, longLived }: Ticket): void {
    if (cap || longLived || whenBusy === 'degrade') return;
    const { id } = resolution.route;
    const { process, ledger, scheduler } = this.#flow;
    let passes = this.#passes[id];
    if (route.lastLatencyMs > QUICK_MS || route.pool || route.stall || ledger.listener || process.countsEveryRequest) {
      if (passes) passes.granted = passes.left = 0;
      return;
    }
    if (passes?.resolution !== resolution) {
      if (passes) withdraw(passes);
      const plain = resolution.limits.length === 0 && priority === (resolution.priority ?? 'normal');
      passes = this.#passes[id] = { resolution, route, plain, granted: 0, left: 0, rank, admitted: 0, completed: 0 };
    }
    passes.left = passes.granted = Math.min(MOST_PASSES, 2 * passes.granted + 1);
    scheduler.notePassed(passes.granted, route.lastLatencyMs);
  }

  /**
   * Brings the tallies up to date, and has each route's next request timed. That bounds what slips through when a
   * route turns costly.
   */
  revoke(): void {
    for (const passes of this.#passes) if (passes) withdraw(passes);
  }

  /** If the request may go without a ticket, spends a pass and its quotas, and counts it as admitted. */
  take({ resolution, rank, expired, claim }: Arrival): Passes | undefined {
    const passes = this.#usable(resolution);
    if (!passes || expired || (claim && (claim.wait || claim.commit()))) return undefined;
    return spend(passes, rank);
  }

  /** The same, for a request of which nothing but its route matters. */
  takePlain(resolution: Resolution): Passes | undefined {
    const passes = this.#usable(resolution);
    return passes?.plain ? spend(passes, passes.rank) : undefined;
  }

  /** Calls the handler of a request that has taken a pass. */
  run<Exchange>(passes: Passes, arrival: Arrival<Exchange>, transport: Transport<Exchange>): void {
    try {
      transport.start(arrival);
    } finally {
      if (!this.#settle(passes, arrival, transport)) this.#follow({ passes, arrival, transport });
    }
  }

  ended(passes: Passes, rank: number): void {
    // Once they are used up, `passes` may be replaced at any time.
    if (rank === passes.rank && passes.left > 0) passes.completed++;
    else countCompleted(passes.route, rank, 1);
  }

  /** For a request with a plain pass, whose handler has returned before it answered. */
  followPlain<Exchange>(
    passes: Passes,
    request: RequestFacts,
    exchange: Exchange,
    transport: Transport<Exchange>,
  ): void {
    const { rank } = passes;
    const arrival = { request, exchange, rank, priority: PRIORITIES[rank]!, degraded: false, deadlineAt: Infinity };
    this.#follow({ passes, arrival, transport });
  }

  #usable(resolution: Resolution): Passes | undefined {
    const passes = this.#passes[resolution.route.id];
    return passes?.resolution === resolution && passes.left > 0 && this.#waitingAt.size === 0 ? passes : undefined;
  }

  /** Work that has not ended by the end of the turn takes its slots then. */
  #follow(unfinished: Unfinished): void {
    if (this.#unfinished.push(unfinished) === 1) this.#host.loop.defer(this.#collect);
  }

  /** Counts the request if it has ended. Returns whether there is no more to do for it. */
  #settle(passes: Passes, arrival: Passed, transport: Transport<unknown>): boolean {
    try {
      if (!isEnding(transport.progress(arrival))) return false;
      this.ended(passes, arrival.rank);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
    return true;
  }

  readonly #collect = (): void => {
    const unfinished = this.#unfinished;
    this.#unfinished = [];
    try {
      for (const one of unfinished) if (!this.#settle(one.passes, one.arrival, one.transport)) this.#adopt(one);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
  };

  #adopt({ passes, arrival, transport }: Unfinished): void {
    const now = this.#host.loop.now();
    const ticket = new Ticket(arrival.exchange, transport, passes.route, arrival.request, arrival.priority, now);
    passes.granted = passes.left = 0;
    passes.route.lastLatencyMs = Infinity;
    this.#flow.running.begin(ticket, now);
    this.#flow.keep(ticket);
    transport.watch(ticket);
  }
}

function spend(passes: Passes, rank: number): Passes {
  passes.left--;
  if (rank === passes.rank) passes.admitted++;
  else passes.route.tally(rank).pass(1);
  return passes;
}

function withdraw(passes: Passes): void {
  const { route, rank, admitted, completed } = passes;
  passes.left = passes.admitted = passes.completed = 0;
  route.tally(rank).pass(admitted);
  countCompleted(route, rank, completed);
}

function countCompleted(route: RouteState, rank: number, count: number): void {
  route.tally(rank).complete(Math.min(route.lastLatencyMs, QUICK_MS), count);
}
