import { Gate } from '../admission/gate.ts';
import { rankOf } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { Identity } from '../policy/identity.ts';
import type { Policy } from '../policy/policy.ts';
import { type Route, RouteNames } from '../policy/route-names.ts';
import { Router } from '../policy/router.ts';
import { type Classifier, classifyWith, priorityOf } from './classification.ts';
import { type Arrival, FastLane, type Passes } from './fast-lane.ts';
import type { Flow } from './flow.ts';
import type { Host } from './host.ts';
import { RouteState } from './route-state.ts';
import { Ticket, type Transport } from './ticket.ts';

/** Reads what the policy and the app's code say of each request, and sends it on its way. */
export class Requests {
  identity!: Identity;
  classifiers: readonly Classifier[] = [];
  /** The gates of the rules that set `maxConcurrency`, by the rule's name. */
  caps = new Map<string, Gate<Ticket>>();
  readonly lane: FastLane;
  /** Undefined while the mode is `off`. */
  #router: Router | undefined;
  /** Whether the policy reads no class or deadline from a request, and passes none on. */
  #routeDecides = false;
  readonly #host: Host;
  readonly #flow: Flow;
  readonly #names = new RouteNames();
  readonly #routesById: (RouteState | undefined)[] = [];

  constructor(host: Host, flow: Flow) {
    this.#host = host;
    this.#flow = flow;
    this.lane = new FastLane(host, flow);
  }

  configure(policy: Policy): void {
    const caps = new Map<string, Gate<Ticket>>();
    for (const gate of this.caps.values()) gate.limit = Infinity;
    for (const { name, maxConcurrency } of policy.routes) {
      if (maxConcurrency === undefined) continue;
      const gate = this.caps.get(name) ?? new Gate<Ticket>(name, 'max-concurrency');
      gate.limit = maxConcurrency;
      caps.set(name, gate);
    }
    this.caps = caps;
    this.#router = policy.mode === 'off' ? undefined : new Router(policy, this.#names);
    this.identity = new Identity(policy, this.#host.loadIpaddr);
    this.#routeDecides = policy.mode !== 'off' && policy.trustedProxies.length + policy.outbound.length === 0;
  }

  /**
   * A shortcut past `admit` for the commonest case, small enough for V8 to compile into its caller. With a pass, the
   * transport runs the handler itself, and tells `lane` how that went.
   */
  plainPass(request: RequestFacts): Passes | undefined {
    if (!this.#routeDecides || this.classifiers.length > 0) return undefined;
    try {
      return this.lane.takePlain(this.#router!.resolve(request));
    } catch {
      // `admit` meets the same fault, and reports it.
      return undefined;
    }
  }

  /**
   * Decides on a request. `transport` is told to start or refuse it, now or later, unless its client leaves.
   * Returns its ticket, if it needed one.
   */
  admit<Exchange>(request: RequestFacts, exchange: Exchange, transport: Transport<Exchange>): Ticket | undefined {
    let arrival: Arrival<Exchange> | undefined;
    let passes: Passes | undefined;
    let ticket: Ticket | undefined;
    try {
      arrival = this.#read(request, exchange);
      passes = arrival && this.lane.take(arrival);
      if (arrival && !passes) ticket = this.#ticketFor(arrival, transport);
    } catch (error) {
      this.#host.reporter.fault('admission', error);
    }
    if (passes) this.lane.run(passes, arrival!, transport);
    else if (!ticket) transport.start({ exchange, priority: 'normal', degraded: false, deadlineAt: Infinity });
    else if (this.#flow.arrive(ticket, ticket.arrivedAt)) {
      this.#flow.run(ticket);
      this.lane.renew(arrival!.resolution, ticket);
    }
    return ticket;
  }

  /** Undefined for a request that passes without being counted, such as a probe. */
  #read<Exchange>(request: RequestFacts, exchange: Exchange): Arrival<Exchange> | undefined {
    const resolution = this.#router?.resolve(request);
    if (!resolution || resolution.probe) return undefined;
    const { identity, classifiers } = this;
    const host = this.#host;
    const tag = classifiers.length > 0 ? classifyWith(classifiers, request, host.reporter) : undefined;
    const priority = tag?.priority ?? priorityOf(request, resolution, identity);
    const budgetMs = identity.budgetMs(request);
    const limited = resolution.limits.length > 0 && priority !== 'exempt';
    return {
      exchange,
      request,
      resolution,
      priority,
      rank: rankOf(priority),
      caller: tag?.caller,
      expired: budgetMs <= 0,
      deadlineAt: budgetMs === Infinity ? Infinity : host.loop.now() + budgetMs,
      claim: limited ? host.quotas?.claim(request, resolution) : undefined,
      degraded: false,
    };
  }

  #ticketFor<Exchange>(arrival: Arrival<Exchange>, transport: Transport<Exchange>): Ticket<Exchange> {
    const { loop } = this.#host;
    const { request, resolution } = arrival;
    const { rule } = resolution;
    const route = this.#routesById[resolution.route.id] ?? this.#addRoute(resolution.route);
    const ticket = new Ticket(arrival.exchange, transport, route, request, arrival.priority, loop.now());
    ticket.caller = arrival.caller ?? '';
    ticket.claim = arrival.claim;
    ticket.deadlineAt = arrival.deadlineAt;
    ticket.upstreamMs = this.identity.queuedUpstreamMs(request, loop.wallNow);
    if (rule) {
      ticket.whenBusy = rule.whenBusy;
      ticket.longLived = rule.longLived;
      if (rule.maxConcurrency !== undefined) ticket.cap = this.caps.get(rule.name);
    }
    return ticket;
  }

  #addRoute({ id, name }: Route): RouteState {
    const route = (this.#routesById[id] = new RouteState(name, 'request'));
    this.#flow.routes.add(route);
    return route;
  }
}
