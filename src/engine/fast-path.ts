import { Chain, type Link } from '../base/chain.ts';
import { PRIORITIES } from '../base/priority.ts';
import type { Admission } from './admission.ts';
import type { Host } from './host.ts';
import type { Permit, Work } from './permit.ts';
import type { Route } from './route.ts';
import { isEnding } from './transport.ts';

/** Work that is over in this long is too cheap to be worth timing. */
const QUICK_MS = 0.12;
/** The most pieces of work in a row that go untimed. */
const MOST_PASSES = 255;

/** Leave for a route's next few pieces of work to go without a permit. They are counted here, and tallied in bulk. */
export class Passes {
  left = 0;
  /** How many were last granted, and when. */
  granted = 0;
  grantedAt = 0;
  /** What the latest timed work took. Those that pass are counted as having taken as long. */
  latencyMs = Infinity;
  readonly #route: Route;
  readonly #admitted = PRIORITIES.map(() => 0);
  readonly #completed = PRIORITIES.map(() => 0);

  constructor(route: Route) {
    this.#route = route;
  }

  spend(rank: number): void {
    this.left--;
    this.#admitted[rank]!++;
  }

  complete(rank: number): void {
    this.#completed[rank]!++;
  }

  flush(): void {
    this.#admitted.forEach((admitted, rank) => {
      const completed = this.#completed[rank]!;
      if (admitted + completed === 0) return;
      this.#admitted[rank] = this.#completed[rank] = 0;
      this.#route.tally(rank).pass(admitted);
      this.#route.tally(rank).complete(Math.min(this.latencyMs, QUICK_MS), completed);
    });
  }
}

/**
 * For trivial work, permits and the clock would be most of the agent's cost. So while nothing is limited, each
 * piece that proves quick earns the next few a pass. What outlasts its turn of the loop gets a permit then.
 */
export class FastPath {
  readonly #host: Host;
  readonly #admission: Admission;
  readonly #waitedAt: ReadonlySet<unknown>;
  readonly #granted = new Set<Passes>();
  readonly #unfinished = new Chain<Work<unknown>>();
  #collecting = false;
  #turns = 0;

  constructor(host: Host, admission: Admission) {
    this.#host = host;
    this.#admission = admission;
    this.#waitedAt = admission.room.limiters;
  }

  isOpen(route: Route): boolean {
    return route.passes.left > 0 && this.#waitedAt.size === 0;
  }

  /** Call when work with a permit has run without a wait. */
  renew({ route, request, startedAt }: Permit): void {
    const { passes } = route;
    if (passes.latencyMs > QUICK_MS || !this.#admission.isUnlimited(route)) {
      passes.granted = passes.left = 0;
      return;
    }
    this.#granted.add(passes);
    passes.grantedAt = startedAt;
    passes.left = passes.granted = Math.min(MOST_PASSES, 2 * passes.granted + 1);
    if (request) this.#admission.notePassed(passes.granted, passes.latencyMs);
  }

  /** Has each route's next piece of work timed. That bounds what slips through when a route turns costly. */
  revoke(): void {
    for (const passes of this.#granted) passes.left = 0;
    this.#granted.clear();
  }

  /** For work with a pass that has not ended yet. */
  follow(work: Work<unknown>): Link<Work<unknown>> {
    this.turn();
    return this.#unfinished.push(work);
  }

  /** A number that is the same until the event loop has turned. */
  turn(): number {
    if (!this.#collecting) this.#host.loop.defer(this.#collect);
    this.#collecting = true;
    return this.#turns;
  }

  /** Work that was followed has ended within its turn. */
  settle(link: Link<Work<unknown>>): void {
    this.#unfinished.remove(link);
    link.item.route.passes.complete(link.item.terms.rank);
  }

  readonly #collect = (): void => {
    this.#collecting = false;
    this.#turns++;
    for (let link; (link = this.#unfinished.first);) {
      const { exchange, transport, route, terms } = link.item;
      this.#unfinished.remove(link);
      try {
        if (isEnding(transport.progress(exchange))) route.passes.complete(terms.rank);
        else {
          route.passes.granted = route.passes.left = 0;
          route.passes.latencyMs = Infinity;
          this.#admission.adopt(link.item);
        }
      } catch (error) {
        this.#host.reporter.fault('completion', error);
      }
    }
  };
}
