import type { EventLoop } from '../admission/event-loop.ts';
import type { Gate } from '../admission/gate.ts';
import { Scheduler } from '../admission/scheduler.ts';
import type { Random } from '../base/random.ts';
import type { Reason, Refusal } from '../base/refusal.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import { Ledger } from './ledger.ts';
import { Pools } from './pools.ts';
import { ProcessLimits, type Signals } from './process-limits.ts';
import type { RouteState } from './route-state.ts';
import { Running } from './running.ts';
import { Shadow } from './shadow.ts';
import { type Ending, isEnding, type Scope, type Ticket } from './ticket.ts';
import { Waiting } from './waiting.ts';

/** What the engine needs of the world. */
export interface Host {
  readonly loop: EventLoop;
  readonly signals: Signals;
  readonly reporter: Reporter;
  readonly random: Random;
  captureScope(): Scope;
}

const SWEEP_MS = 20;
/** Refusing a whole backlog in one turn would hold up the work that matters. */
const LEAST_REFUSAL_BATCH = 32;
/** Degrading empties the queue that called for it, so it lasts a while beyond that. */
const DEGRADE_FOR_MS = 1000;

/** Takes each ticket from arrival, through any waits, to its start or its refusal. A fault here admits the work. */
export class Flow {
  readonly ledger = new Ledger();
  readonly process: ProcessLimits;
  readonly pools: Pools;
  readonly running: Running;
  readonly waiting: Waiting;
  readonly scheduler: Scheduler;
  readonly #host: Host;
  readonly #shadow: Shadow;
  readonly #callerOf: (ticket: Ticket) => string;
  #policy: Policy;
  #enforcing = true;
  #started = 0;
  #sweeping = false;
  /** When the engine last saw the loop pass from one piece of work to another. */
  #switchedAt = 0;

  constructor(host: Host, policy: Policy, routes: ReadonlySet<RouteState>, callerOf: (ticket: Ticket) => string) {
    this.#host = host;
    this.#policy = policy;
    this.#callerOf = callerOf;
    this.process = new ProcessLimits(host.signals, policy);
    this.pools = new Pools(host.loop, routes);
    this.running = new Running(this.process.gate, this.pools);
    this.waiting = new Waiting(this.process, this.running);
    this.scheduler = new Scheduler(host.loop, {
      expire: (now) => this.#expire(now),
      readyInMs: (now) => this.#readyInMs(now),
      startNext: (now) => this.#startNext(now),
      pending: () => this.running.requests,
      fault: (error) => host.reporter.fault('scheduler', error),
    });
    this.#shadow = new Shadow(this.scheduler, this.process);
  }

  configure(policy: Policy): void {
    this.#policy = policy;
    this.#enforcing = policy.mode === 'enforce';
    this.process.configure(policy);
    this.pools.configure(policy.controller, this.#enforcing);
    this.#wake();
  }

  /** Returns whether the ticket has begun, and its handler is to be called now. Else it waits, or was refused. */
  arrive(ticket: Ticket, now: number): boolean {
    this.#switchedAt = now;
    if (ticket.rank === 0) return this.#begin(ticket, now, undefined);
    if (this.running.requests > 0) this.process.reviewMemory(now, this.running.requests, this.#started);
    if (!this.#enforcing) return this.#begin(ticket, now, this.#shadowReason(ticket, now));
    if (now >= ticket.deadlineAt) return this.refuse(ticket, this.#refusal('deadline'), now);

    const { gate } = this.process;
    const blocker = this.waiting.blocker(ticket, now);
    if (blocker) return this.#enqueue(ticket, blocker, now);
    if (ticket.request && (gate.queued > 0 || !this.scheduler.mayRunInline(now)))
      return this.#enqueue(ticket, gate, now);
    return this.#begin(ticket, now, undefined);
  }

  /** Keeps a ticket outside every queue until `ready`, then lets it arrive. */
  postpone(ticket: Ticket, ready: Promise<void>): false {
    const { loop } = this.#host;
    this.#beginWait(ticket, loop.now());
    // Deferred, so that a handler's exception is an uncaught exception as usual, and not a rejection.
    const resume = (): void => {
      if (ticket.state !== 'waiting') return;
      const now = loop.now();
      ticket.upstreamMs -= now - ticket.arrivedAt;
      if (ticket.claim?.refusal) this.refuse(ticket, ticket.claim.refusal, now);
      else if (ticket.transport.progress(ticket) === 'gone') this.cancel(ticket);
      else if (this.#failOpen(ticket, () => this.arrive(ticket, now))) this.run(ticket);
    };
    void ready.finally(() => loop.defer(() => ticket.wait!.scope.runInAsyncScope(resume)));
    return false;
  }

  /** Calls the handler of a ticket that has begun. */
  run(ticket: Ticket): void {
    try {
      ticket.transport.start(ticket);
    } finally {
      this.#returned(ticket);
    }
  }

  keep(ticket: Ticket): void {
    this.running.keep(ticket);
    this.#keepSweeping();
  }

  finish(ticket: Ticket, ending: Ending): void {
    if (ticket.state !== 'running') return;
    const now = this.#host.loop.now();
    if (ticket.link && ticket.request) {
      this.scheduler.spacing.complete();
      // While requests queue for the loop it never idles, so the time since the last switch was this one's.
      if (this.process.gate.queued > 0) this.#charge(ticket.route, ticket.cost + now - this.#switchedAt);
    }
    this.#switchedAt = now;
    ticket.route.lastLatencyMs = now - ticket.startedAt;
    this.running.end(ticket, now, ending);
    this.#wake();
  }

  cancel(ticket: Ticket): void {
    if (ticket.state !== 'waiting') return;
    const now = this.#host.loop.now();
    const { gate } = ticket.wait!;
    this.#endWait(ticket, false);
    ticket.state = 'ended';
    ticket.claim?.release();
    if (gate?.overloaded) this.ledger.noteOverload(gate, ticket.rank, now);
    this.ledger.refuse(ticket.route, ticket.rank, 'client-left', 'refused', now - ticket.arrivedAt);
  }

  /** Always returns false: the handler is not to be called. */
  refuse(ticket: Ticket, refusal: Refusal, now: number, overloaded?: Gate<Ticket>): false {
    const { whenBusy, wait } = ticket;
    const redirect = overloaded && typeof whenBusy === 'object' ? whenBusy.redirect : undefined;
    if (wait) this.#endWait(ticket, false);
    ticket.state = 'ended';
    const answer = (): void => {
      this.#guarded('ledger', () => {
        if (overloaded) this.ledger.noteOverload(overloaded, ticket.rank, now);
        const how = redirect ? 'redirected' : 'refused';
        this.ledger.refuse(ticket.route, ticket.rank, refusal.reason, how, now - ticket.arrivedAt);
      });
      this.#guarded('refusal', () => {
        ticket.claim?.release();
        ticket.transport.refuse(ticket, refusal, redirect);
      });
    };
    if (wait) wait.scope.runInAsyncScope(answer);
    else answer();
    return false;
  }

  /** After a fault in deciding, makes sure that the work is not lost. Returns whether its handler is to be called. */
  rescue(ticket: Ticket): boolean {
    if (ticket.state === 'ended') return false;
    if (ticket.wait) this.#guarded('admission', () => this.#endWait(ticket, true));
    ticket.state = 'running';
    return true;
  }

  tick(now: number): void {
    this.process.review(now);
    this.pools.loopFull = this.process.loopFull;
    this.process.reviewMemory(now, this.running.requests, this.#started);
    this.pools.tick(now);
    this.#wake();
  }

  #begin(ticket: Ticket, now: number, shadowed: Reason | undefined): boolean {
    const { claim } = ticket;
    const spent = claim && (claim.refusal ?? claim.commit());
    if (spent && this.#enforcing) return this.refuse(ticket, spent, now);
    if (ticket.wait) this.#endWait(ticket, true);
    if (ticket.whenBusy === 'degrade') ticket.degraded = this.#isBusy(ticket, now);
    this.#started++;
    this.running.begin(ticket, now);
    this.ledger.admit(ticket, now, shadowed ?? spent?.reason);
    return true;
  }

  #returned(ticket: Ticket): void {
    try {
      const now = (this.#switchedAt = this.#host.loop.now());
      // Until the work ends, `cost` is the loop time that it has taken so far.
      ticket.cost = now - ticket.startedAt;
      const progress = ticket.longLived ? 'ignored' : ticket.transport.progress(ticket);
      const ended = isEnding(progress);
      this.scheduler.noteStarted(ticket.startedAt, now, ended);
      if (ticket.state !== 'running') return;
      if (!ticket.request) return this.keep(ticket);
      if (ended) {
        if (ticket.wait) this.#charge(ticket.route, ticket.cost);
        ticket.route.lastLatencyMs = ticket.cost;
        this.running.end(ticket, now, progress);
        return this.#wake();
      }
      this.keep(ticket);
      ticket.transport.watch(ticket);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
      // Nothing would ever give back its slots.
      if (!ticket.link) this.#guarded('completion', () => this.finish(ticket, 'ignored'));
    }
  }

  #enqueue(ticket: Ticket, gate: Gate<Ticket>, now: number): false {
    if (gate.queued >= this.#policy.queue.maxLength) {
      const loser = gate.leastWanted(ticket.rank) ?? ticket;
      this.refuse(loser, this.#refusal('queue-full'), now, gate);
      if (loser === ticket) return false;
    }
    ticket.caller ||= this.#callerOf(ticket);
    ticket.maxWaitMs = ticket.route.maxWaitMs ?? this.#policy.queue.maxWaitMs;
    if (!ticket.wait) this.#beginWait(ticket, now);
    this.waiting.add(ticket, gate, now);
    this.#limitWait(ticket, now);
    this.scheduler.wake();
    this.#keepSweeping();
    return false;
  }

  #beginWait(ticket: Ticket, now: number): void {
    ticket.state = 'waiting';
    ticket.wait = { scope: this.#host.captureScope(), gate: undefined, place: undefined, cancelTimer: undefined };
    this.#limitWait(ticket, now);
  }

  /** Gates time out their own queues. Only a wait that must end sooner than that needs a timer. */
  #limitWait(ticket: Ticket, now: number): void {
    const wait = ticket.wait!;
    const { maxWaitMs } = this.#policy.queue;
    const patienceMs = ticket.maxWaitMs - ticket.upstreamMs;
    const endsAt = Math.min(ticket.deadlineAt, wait.gate ? ticket.arrivedAt + patienceMs : Infinity);
    if (endsAt > now + Math.max(maxWaitMs, ticket.maxWaitMs) - SWEEP_MS) return;
    wait.cancelTimer?.();
    wait.cancelTimer = this.#host.loop.after(endsAt - now, () => {
      const gate = endsAt === ticket.deadlineAt ? undefined : wait.gate;
      this.#guarded('queue', () =>
        this.refuse(ticket, this.#refusal(gate?.reason ?? 'deadline'), this.#host.loop.now(), gate),
      );
    });
  }

  #endWait(ticket: Ticket, served: boolean): void {
    ticket.wait!.cancelTimer?.();
    this.waiting.remove(ticket, served, this.#host.loop.now());
  }

  #expire(now: number): void {
    if (!this.#enforcing || this.waiting.gates.size === 0) return;
    this.#guarded('queue', () => {
      for (const gate of this.waiting.gates) {
        const most = LEAST_REFUSAL_BATCH + gate.queued / 16;
        for (let count = 0, ticket; count < most && (ticket = gate.overdue(now)); count++) {
          if (ticket.transport.progress(ticket) === 'gone') this.cancel(ticket);
          else this.refuse(ticket, this.#refusal(gate.reason), now, gate);
        }
      }
    });
  }

  #readyInMs(now: number): number {
    if (this.waiting.gates.size === 0) return Infinity;
    return (this.#enforcing && this.#guarded('queue', () => this.waiting.readyInMs(now))) || 0;
  }

  #startNext(now: number): void {
    const [first] = this.waiting.gates;
    const gate = (this.#enforcing && this.#guarded('queue', () => this.waiting.nextGate(now))) || first!;
    const ticket = this.#guarded('queue', () => gate.choose(now)) ?? gate.leastWanted(0)!;
    ticket.wait!.scope.runInAsyncScope(() => {
      if (!this.#failOpen(ticket, () => this.#leaveQueue(ticket, gate, now))) return;
      this.run(ticket);
    });
  }

  #leaveQueue(ticket: Ticket, gate: Gate<Ticket>, now: number): boolean {
    if (ticket.transport.progress(ticket) === 'gone') {
      this.cancel(ticket);
      return false;
    }
    if (!this.#enforcing) return this.#begin(ticket, now, undefined);
    if (now >= ticket.deadlineAt) return this.refuse(ticket, this.#refusal('deadline'), now);
    if (this.running.requests > 0) this.process.reviewMemory(now, this.running.requests, this.#started);
    const blocker = this.waiting.blocker(ticket, now, gate);
    if (!blocker) return this.#begin(ticket, now, undefined);
    this.waiting.remove(ticket, true, now);
    return this.#enqueue(ticket, blocker, now);
  }

  #shadowReason(ticket: Ticket, now: number): Reason | undefined {
    if (now >= ticket.deadlineAt) return 'deadline';
    const gate = this.#shadow.judge(ticket, now, this.running.requests);
    if (gate) this.ledger.noteOverload(gate, ticket.rank, now);
    return gate?.reason;
  }

  #isBusy({ cap, route }: Ticket, now: number): boolean {
    const gates = [this.process.gate, cap, route.pool?.gate, route.stall];
    return this.#enforcing && gates.some((gate) => gate && now - gate.strainedAt < DEGRADE_FOR_MS);
  }

  #charge(route: RouteState, loopMs: number): void {
    route.loopMs += (loopMs - route.loopMs) * (route.loopMs === 0 ? 1 : 1 / 8);
  }

  /** Jittered, so that those refused together do not return together. */
  #refusal(reason: Reason): Refusal {
    return { reason, retryAfterMs: 1000 * (1 + Math.floor(this.#host.random() * 4)) };
  }

  #wake(): void {
    if (this.waiting.gates.size > 0) this.scheduler.wake();
  }

  #keepSweeping(): void {
    if (this.#sweeping) return;
    this.#sweeping = true;
    this.#host.loop.after(SWEEP_MS, () => {
      this.#sweeping = false;
      if (this.running.pending.size > 0 || this.waiting.gates.size > 0) this.#keepSweeping();
      this.#guarded('sweep', () => {
        const now = this.#host.loop.now();
        this.running.sweep(now);
        this.pools.tick(now);
        if (this.running.requests > 0) this.process.reviewMemory(now, this.running.requests, this.#started);
      });
      this.#wake();
    });
  }

  #failOpen(ticket: Ticket, decide: () => boolean): boolean {
    try {
      return decide();
    } catch (error) {
      this.#host.reporter.fault('admission', error);
      return this.rescue(ticket);
    }
  }

  #guarded<Result>(stage: string, task: () => Result): Result | undefined {
    try {
      return task();
    } catch (error) {
      this.#host.reporter.fault(stage, error);
      return undefined;
    }
  }
}
