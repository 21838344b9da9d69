import { Gate } from '../admission/gate.ts';
import { type Priority, rankOf } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Ipaddr } from '../policy/addresses.ts';
import { Identity } from '../policy/identity.ts';
import type { Policy } from '../policy/policy.ts';
import { type Route, RouteNames } from '../policy/route-names.ts';
import { type Resolution, Router } from '../policy/router.ts';
import { type Classifier, classifyWith, priorityOf } from './classification.ts';
import { FastLane, type Passes } from './fast-lane.ts';
import { Flow, type Host } from './flow.ts';
import { snapshotGates } from './gate-snapshots.ts';
import type { Quotas } from './quotas/quotas.ts';
import { RouteState } from './route-state.ts';
import type { Decision, EngineSnapshot } from './snapshot.ts';
import { type Ending, Ticket, type Transport } from './ticket.ts';

/** Guards and hosts past this many share one gate. */
export const MOST_WORK_GATES = 1000;

export interface EngineParts extends Host {
  /** Whoever owns the engine updates it, since its first update connects to Redis. */
  readonly quotas?: Quotas;
  readonly loadIpaddr: () => Ipaddr;
}

export interface WorkSettings {
  readonly maxConcurrency?: number | undefined;
  readonly maxWaitMs?: number | undefined;
}

/** Applies a policy to requests and other work. What it has learned outlives a change of policy. */
export class Engine {
  policy!: Policy;
  identity!: Identity;
  classifiers: readonly Classifier[] = [];
  readonly lane: FastLane;
  #router!: Router;
  /** Whether the policy leaves nothing to decide for a cheap request but its route. */
  #plain = false;
  readonly #parts: EngineParts;
  readonly #flow: Flow;
  readonly #names = new RouteNames();
  readonly #routes = new Set<RouteState>();
  readonly #routesById: (RouteState | undefined)[] = [];
  readonly #workByName = new Map<string, RouteState>();
  #caps = new Map<string, Gate<Ticket>>();
  /** For probes and the like, which pass without being counted. */
  readonly #uncounted = new RouteState('uncounted', 'request');

  constructor(parts: EngineParts, policy: Policy) {
    this.#parts = parts;
    this.#flow = new Flow(parts, policy, this.#routes, ({ request }) => (request ? this.identity.caller(request) : ''));
    this.lane = new FastLane(this.#flow, parts);
    this.update(policy);
  }

  update(policy: Policy): void {
    const caps = new Map<string, Gate<Ticket>>();
    for (const gate of this.#caps.values()) gate.limit = Infinity;
    for (const { name, maxConcurrency } of policy.routes) {
      if (maxConcurrency === undefined) continue;
      const gate = this.#caps.get(name) ?? new Gate<Ticket>(name, 'max-concurrency');
      gate.limit = maxConcurrency;
      caps.set(name, gate);
    }
    this.#caps = caps;
    this.policy = policy;
    this.#router = new Router(policy, this.#names);
    this.identity = new Identity(policy, this.#parts.loadIpaddr);

    const { trustedProxies, outbound, targets } = policy;
    this.#plain = trustedProxies.length + outbound.length === 0 && !targets.cpu && !targets.eventLoopLagMs;
    this.#flow.configure(policy);
  }

  /** With a pass, the transport runs the handler itself and reports to `lane`. Without, it calls `admit`. */
  pass(request: RequestFacts): Passes | undefined {
    if (!this.#plain || this.classifiers.length > 0) return undefined;
    try {
      return this.lane.take(this.#router.resolve(request));
    } catch {
      // `admit` meets the same fault, and reports it.
      return undefined;
    }
  }

  /** Decides on a request. `transport` is told to start or refuse it, now or later, unless its client leaves. */
  admit<Exchange>(request: RequestFacts, exchange: Exchange, transport: Transport<Exchange>): Ticket<Exchange> {
    const now = this.#parts.loop.now();
    let ticket: Ticket<Exchange> | undefined;
    let resolution: Resolution | undefined;
    let begun: boolean;
    try {
      resolution = this.policy.mode === 'off' ? undefined : this.#router.resolve(request);
      if (resolution && !resolution.probe) ticket = this.#open(request, resolution, exchange, transport, now);
      begun = !ticket || this.#arrive(ticket, now);
    } catch (error) {
      this.#parts.reporter.fault('admission', error);
      begun = !ticket || this.#flow.rescue(ticket);
    }
    if (!ticket) {
      ticket = new Ticket(exchange, transport, this.#uncounted, request, 'normal', now);
      ticket.state = 'ended';
      transport.start(ticket);
    } else if (begun) {
      this.#flow.run(ticket);
      const plain =
        this.#plain &&
        this.classifiers.length === 0 &&
        !ticket.claim &&
        !ticket.cap &&
        ticket.whenBusy !== 'degrade' &&
        !ticket.longLived;
      if (plain) this.lane.renew(resolution!, ticket);
    }
    return ticket;
  }

  /** The gate of a guard or an outbound host. Calling it again with `settings` changes them. */
  workGate(name: string, settings?: WorkSettings): RouteState {
    const key = this.#workByName.has(name) || this.#workByName.size < MOST_WORK_GATES ? name : 'other';
    let work = this.#workByName.get(key);
    if (!work) {
      this.#workByName.set(key, (work = new RouteState(key, 'work')));
      this.#routes.add(work);
    }
    if (!settings) return work;
    work.maxWaitMs = settings.maxWaitMs;
    if (settings.maxConcurrency !== undefined) work.cap ??= new Gate<Ticket>(key, 'max-concurrency');
    if (work.cap) work.cap.limit = settings.maxConcurrency ?? Infinity;
    return work;
  }

  /**
   * Decides on work that is not a request. If the ticket is `running`, the caller starts the work itself. If it
   * is `waiting`, `transport` is told later; if `ended`, it has been told to refuse. `watch` is never called.
   */
  enter<Exchange>(
    work: RouteState,
    exchange: Exchange,
    transport: Transport<Exchange>,
    priority: Priority,
    deadlineAt: number,
  ): Ticket<Exchange> {
    const now = this.#parts.loop.now();
    const ticket = new Ticket(exchange, transport, work, undefined, priority, now);
    ticket.deadlineAt = deadlineAt;
    ticket.cap = work.cap;
    try {
      work.tally(ticket.rank).offered++;
      if (this.#flow.arrive(ticket, now)) this.#flow.keep(ticket);
    } catch (error) {
      this.#parts.reporter.fault('admission', error);
      this.#flow.rescue(ticket);
    }
    return ticket;
  }

  /** Gives back a running ticket's slots. Further calls do nothing. */
  finish(ticket: Ticket, ending: Ending): void {
    try {
      this.#flow.finish(ticket, ending);
    } catch (error) {
      this.#parts.reporter.fault('completion', error);
    }
  }

  /** Takes a waiting ticket out of its queue. Its transport is not told. */
  cancel(ticket: Ticket): void {
    this.#flow.cancel(ticket);
  }

  /** Whether `work` would start at once, with nobody listening, even if `more` of it were running. */
  isClear({ pool, stall, cap }: RouteState, more: number): boolean {
    if (pool || stall || this.#flow.ledger.listener) return false;
    return !cap || (cap.queued === 0 && cap.inFlight + more + 1 <= cap.limit);
  }

  /** Counts work that began while `isClear`, and ended within the same turn of the event loop. */
  countInstant(work: RouteState, rank: number): void {
    const tally = work.tally(rank);
    tally.offered++;
    tally.admitted++;
    tally.complete(0);
  }

  /** Counts a refusal that was made ahead of the gate, as by a breaker. In shadow mode, `enter` follows. */
  countRefusal(work: RouteState, priority: Priority, reason: Reason): void {
    const shadow = this.policy.mode !== 'enforce';
    if (!shadow) work.tally(rankOf(priority)).offered++;
    this.#flow.ledger.refuse(work, rankOf(priority), reason, shadow ? 'shadow' : 'refused', 0);
  }

  /** A server has accepted a connection, so more may be waiting in the kernel. */
  noteAccepted(): void {
    this.#flow.scheduler.noteAccepted();
  }

  /** Call about ten times a second. */
  tick(): void {
    this.lane.revoke();
    this.#flow.tick(this.#parts.loop.now());
  }

  /** How strained the process is. 1 means at its targets, or that work queues for longer than a burst explains. */
  get pressure(): number {
    const { waiting, process } = this.#flow;
    const now = this.#parts.loop.now();
    for (const gate of waiting.gates) if (now - gate.strainedAt < 200) return Math.max(1.5, process.pressure);
    return process.pressure;
  }

  /** Whether any work waits on the engine. */
  get hasWaiters(): boolean {
    return this.#flow.waiting.gates.size > 0;
  }

  observe(listener: ((decision: Decision) => void) | undefined): void {
    this.#flow.ledger.listener = listener;
  }

  /** The part of the snapshot that is cheap enough to read on every tick. */
  status(): Pick<EngineSnapshot, 'mode' | 'shedding'> {
    return { mode: this.policy.mode, shedding: this.#flow.ledger.shedding(this.#parts.loop.now()) };
  }

  snapshot(): EngineSnapshot {
    const { process, running, waiting } = this.#flow;
    const routes = [...this.#routes];
    return {
      ...this.status(),
      controller: this.policy.controller,
      inFlight: running.requests,
      queued: [...waiting.gates].reduce((sum, gate) => sum + gate.queued, 0),
      signals: process.snapshot(),
      gates: snapshotGates(this.#flow, routes, [...this.#caps.values()]),
      traffic: routes.flatMap((route) => route.traffic()),
    };
  }

  #open<Exchange>(
    request: RequestFacts,
    resolution: Resolution,
    exchange: Exchange,
    transport: Transport<Exchange>,
    now: number,
  ): Ticket<Exchange> {
    const identity = this.identity;
    const classifiers = this.classifiers;
    const parts = this.#parts;
    const { rule } = resolution;
    const tag = classifiers.length > 0 ? classifyWith(classifiers, request, parts.reporter) : undefined;
    const route = this.#routesById[resolution.route.id] ?? this.#addRoute(resolution.route);
    const ticket = new Ticket(
      exchange,
      transport,
      route,
      request,
      tag?.priority ?? priorityOf(request, resolution, identity),
      now,
    );
    route.tally(ticket.rank).offered++;
    if (tag?.caller) ticket.caller = tag.caller;
    if (rule) {
      ticket.whenBusy = rule.whenBusy;
      ticket.longLived = rule.longLived;
      if (rule.maxConcurrency !== undefined) ticket.cap = this.#caps.get(rule.name);
    }
    if (this.policy.trustedProxies.length > 0) {
      ticket.deadlineAt = now + identity.budgetMs(request);
      ticket.upstreamMs = identity.queuedUpstreamMs(request, parts.loop.wallNow);
    }
    if (resolution.limits.length > 0 && ticket.rank > 0) ticket.claim = parts.quotas?.claim(request, resolution);
    return ticket;
  }

  #arrive(ticket: Ticket, now: number): boolean {
    const { claim } = ticket;
    if (claim && this.policy.mode === 'enforce') {
      if (claim.refusal) return this.#flow.refuse(ticket, claim.refusal, now);
      if (claim.wait) return this.#flow.postpone(ticket, claim.wait);
    }
    return this.#flow.arrive(ticket, now);
  }

  #addRoute({ id, name }: Route): RouteState {
    const route = (this.#routesById[id] = new RouteState(name, 'request'));
    this.#routes.add(route);
    return route;
  }
}
