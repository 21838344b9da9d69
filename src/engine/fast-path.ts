import { Chain, type Link } from '../base/chain.ts';
import { guarded } from '../base/reporter.ts';
import type { Admission } from './admission.ts';
import type { Host } from './host.ts';
import { LONGEST_PASS_MS, type Passes } from './passes.ts';
import type { Permit, Work } from './permit.ts';
import type { Route } from './route.ts';
import { isEnding } from './transport.ts';

/** A request that passed and waits for something. It began at `since`, or a little later. */
interface Waiting {
  readonly work: Work<unknown>;
  readonly since: number;
}

/**
 * For trivial work, permits and the clock would be most of the agent's cost. So while nothing is limited, each
 * piece that proves quick earns the next few a pass. What takes longer than its route's passes allow gets a permit then.
 */
export class FastPath {
  readonly #host: Host;
  readonly #admission: Admission;
  readonly #waitedAt: ReadonlySet<unknown>;
  readonly #granted = new Set<Passes>();
  readonly #unfinished = new Chain<Work<unknown>>();
  /** Oldest first. */
  readonly #waiting = new Chain<Waiting>();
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
    this.#collectWaiting(startedAt);
    if (!passes.review(startedAt) || !this.#admission.isUnlimited(route)) return passes.withdraw();
    this.#granted.add(passes);
    passes.grant(startedAt);
    if (request) this.#admission.notePassed(passes.granted, passes.waits ? undefined : passes.latencyMs);
  }

  /** Has each route's next piece of work timed. That bounds what slips through when a route turns costly. */
  revoke(): void {
    for (const passes of this.#granted) passes.left = 0;
    this.#granted.clear();
    this.#collectWaiting(this.#host.loop.now());
  }

  /** Counts the requests that passed and have since ended. Returns how many are still under way. */
  countWaiting(): number {
    for (let link = this.#waiting.first, next; link; link = next) {
      next = link.next;
      if (this.#countIfEnded(link.item.work)) this.#waiting.remove(link);
    }
    return this.#waiting.size;
  }

  /** For a request with a pass that has not ended yet. */
  followRequest(work: Work<unknown>): void {
    const { waits, grantedAt } = work.route.passes;
    if (!waits) return void this.follow(work);
    this.#collectWaiting(grantedAt);
    this.#waiting.push({ work, since: grantedAt });
  }

  /** For work with a pass that should end within this turn of the loop. */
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
      this.#unfinished.remove(link);
      if (!this.#countIfEnded(link.item)) this.#adopt(link.item, undefined);
    }
  };

  /** Stops at the first that is neither over nor overdue, so each request costs about two looks and no listener. */
  #collectWaiting(now: number): void {
    for (let link; (link = this.#waiting.first);) {
      const { work, since } = link.item;
      const ended = this.#countIfEnded(work);
      if (!ended && now - since <= LONGEST_PASS_MS) return;
      this.#waiting.remove(link);
      if (!ended) this.#adopt(work, since);
    }
  }

  #countIfEnded({ exchange, transport, route, terms }: Work<unknown>): boolean {
    try {
      if (!isEnding(transport.progress(exchange))) return false;
      route.passes.complete(terms.rank);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
    return true;
  }

  #adopt(work: Work<unknown>, arrivedAt: number | undefined): void {
    const { passes } = work.route;
    passes.withdraw();
    passes.latencyMs = Infinity;
    guarded(this.#host.reporter, 'completion', () => this.#admission.adopt(work, arrivedAt));
  }
}
