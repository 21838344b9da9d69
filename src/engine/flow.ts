import type { Gate } from '../admission/gate.ts';
import { Scheduler } from '../admission/scheduler.ts';
import type { Reason } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import type { Host } from './host.ts';
import { Ledger } from './ledger.ts';
import { Pools } from './pools.ts';
import { ProcessLimits } from './process-limits.ts';
import { Queues } from './queues.ts';
import type { RouteState } from './route-state.ts';
import { Running } from './running.ts';
import { Shadow } from './shadow.ts';
import { type Ending, isEnding, type Ticket } from './ticket.ts';
import { SWEEP_MS, WaitingRoom } from './waiting-room.ts';

/** Degrading empties the queue that called for it, so it lasts a while beyond that. */
const DEGRADE_FOR_MS = 1000;

/** Takes each ticket from arrival, through any waits, to its start and its end. A fault here admits the work. */
export class Flow {
  /** Every route, guard and host that has been seen. */
  readonly routes = new Set<RouteState>();
  readonly ledger = new Ledger();
  readonly process: ProcessLimits;
  readonly pools: Pools;
  readonly running: Running;
  readonly queues: Queues;
  readonly room: WaitingRoom;
  readonly scheduler: Scheduler;
  enforcing = true;
  readonly #host: Host;
  readonly #shadow: Shadow;
  readonly #callerOf: (ticket: Ticket) => string;
  #started = 0;
  #sweeping = false;
  /** When the engine last saw the loop pass from one piece of work to another. */
  #switchedAt = 0;

  constructor(host: Host, policy: Policy, callerOf: (ticket: Ticket) => string) {
    this.#host = host;
    this.#callerOf = callerOf;
    this.process = new ProcessLimits(host.signals, policy);
    this.pools = new Pools(host.loop, this.routes, (now) => this.scheduler.delayMs(now));
    this.running = new Running(this.process.gate, this.pools);
    this.queues = new Queues(this.process, this.running);
    this.room = new WaitingRoom(host, this.queues, this.ledger, policy.queue);
    this.scheduler = new Scheduler(host.loop, {
      expire: (now) => this.#askQueues(() => this.room.expire(now)),
      readyInMs: (now) => this.#readyInMs(now),
      startNext: (now) => this.#startNext(now),
      pending: () => this.running.requests,
      fault: (error) => host.reporter.fault('scheduler', error),
    });
    this.#shadow = new Shadow(this.scheduler, this.process);
  }

  configure(policy: Policy): void {
    this.enforcing = policy.mode === 'enforce';
    this.room.bounds = policy.queue;
    this.process.configure(policy);
    this.pools.configure(policy.controller, this.enforcing);
    this.#wake();
  }

  /** Returns whether the ticket has begun, and its handler is to be called now. Else it waits, or was refused. */
  arrive(ticket: Ticket, now: number): boolean {
    try {
      const { claim } = ticket;
      ticket.route.tally(ticket.rank).offered++;
      if (claim?.wait && !claim.refusal && this.enforcing) return this.#postpone(ticket, claim.wait, now);
      return this.#decide(ticket, now);
    } catch (error) {
      return this.#rescue(ticket, error);
    }
  }

  /** Calls the handler of a ticket that has begun. */
  run(ticket: Ticket): void {
    try {
      ticket.transport.start(ticket);
    } finally {
      this.#returned(ticket);
    }
  }

  /** Follows a ticket whose work goes on after its handler has returned. */
  keep(ticket: Ticket): void {
    this.running.keep(ticket);
    this.#keepSweeping();
  }

  /** Gives back a running ticket's slots. Further calls do nothing. */
  finish(ticket: Ticket, ending: Ending): void {
    if (ticket.state !== 'running') return;
    try {
      const now = this.#host.loop.now();
      if (ticket.link && ticket.request) {
        ticket.route.noteLastStep(this.scheduler.noteEnded(now, this.queues.gates.size > 0));
        // While requests queue for the loop it never idles, so the time since the last switch was this one's.
        if (this.process.gate.queued > 0) ticket.route.charge(ticket.cost + now - this.#switchedAt);
      }
      this.#switchedAt = now;
      this.#end(ticket, now, ending);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
  }

  tick(now: number): void {
    this.process.review(now);
    this.pools.loopFull = this.process.loopFull;
    this.process.reviewMemory(now, this.running.requests, this.#started);
    this.pools.tick(now);
    this.#wake();
  }

  #decide(ticket: Ticket, now: number): boolean {
    this.#switchedAt = now;
    if (ticket.rank === 0) return this.#begin(ticket, now, undefined);
    this.#watchMemory(now);
    if (!this.enforcing) return this.#begin(ticket, now, this.#shadowReason(ticket, now));
    if (ticket.claim?.refusal) return this.room.refuse(ticket, ticket.claim.refusal, now);
    if (now >= ticket.deadlineAt) return this.room.shed(ticket, 'deadline', now);

    const { gate } = this.process;
    const blocker = this.queues.blocker(ticket, now);
    if (blocker) return this.#enqueue(ticket, blocker, now);
    if (ticket.request && (gate.queued > 0 || !this.scheduler.mayRunInline(now)))
      return this.#enqueue(ticket, gate, now);
    return this.#begin(ticket, now, undefined);
  }

  /** Decides on a ticket only once its rate limits are `ready`. */
  #postpone(ticket: Ticket, ready: Promise<void>, now: number): false {
    const { loop } = this.#host;
    this.room.hold(ticket, now);
    const resume = (): void => {
      if (ticket.state !== 'waiting') return;
      const resumedAt = loop.now();
      ticket.upstreamMs -= resumedAt - ticket.arrivedAt;
      this.#resume(ticket, () => this.#decide(ticket, resumedAt));
    };
    // Deferred, so that a handler's exception is an uncaught exception as usual, and not a rejection.
    void ready.finally(() => loop.defer(resume));
    return false;
  }

  #enqueue(ticket: Ticket, gate: Gate<Ticket>, now: number): false {
    ticket.caller ||= this.#callerOf(ticket);
    this.room.enqueue(ticket, gate, now);
    this.scheduler.wake();
    this.#keepSweeping();
    return false;
  }

  #readyInMs(now: number): number {
    if (this.queues.gates.size === 0) return Infinity;
    return this.#askQueues(() => this.queues.readyInMs(now)) ?? 0;
  }

  #startNext(now: number): void {
    const gate = this.#askQueues(() => this.queues.nextGate(now)) ?? [...this.queues.gates][0]!;
    const ticket = this.#askQueues(() => gate.choose(now)) ?? gate.leastWanted(0)!;
    this.#resume(ticket, () => this.#leaveQueue(ticket, gate, now));
  }

  /** With no answer, after a fault or a change of mode, the waiters all start, in any order. */
  #askQueues<Answer>(question: () => Answer): Answer | undefined {
    return this.enforcing ? guarded(this.#host.reporter, 'queue', question) : undefined;
  }

  /** Back in the async context of its arrival, runs a waiting ticket if `decide` says that it has begun. */
  #resume(ticket: Ticket, decide: () => boolean): void {
    ticket.wait!.scope.runInAsyncScope(() => {
      let begun: boolean;
      try {
        if (ticket.transport.progress(ticket) === 'gone') return this.room.cancel(ticket);
        begun = decide();
      } catch (error) {
        begun = this.#rescue(ticket, error);
      }
      if (begun) this.run(ticket);
    });
  }

  #leaveQueue(ticket: Ticket, gate: Gate<Ticket>, now: number): boolean {
    if (!this.enforcing) return this.#begin(ticket, now, undefined);
    if (now >= ticket.deadlineAt) return this.room.shed(ticket, 'deadline', now);
    this.#watchMemory(now);
    const blocker = this.queues.blocker(ticket, now, gate);
    if (!blocker) return this.#begin(ticket, now, undefined);
    this.queues.remove(ticket, true, now);
    return this.#enqueue(ticket, blocker, now);
  }

  #begin(ticket: Ticket, now: number, shadowed: Reason | undefined): boolean {
    const spent = ticket.claim?.commit();
    if (spent && this.enforcing) return this.room.refuse(ticket, spent, now);
    if (ticket.wait) this.room.endWait(ticket, true, now);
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
      this.scheduler.noteStarted(ticket.startedAt, now, ended, ticket.route.lastStepMs);
      if (ticket.state !== 'running') return;
      if (!ticket.request) return this.keep(ticket);
      if (ended) {
        if (ticket.wait) ticket.route.charge(ticket.cost);
        return this.#end(ticket, now, progress);
      }
      this.keep(ticket);
      ticket.transport.watch(ticket);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
      // Nothing would ever give back its slots.
      if (!ticket.link) this.finish(ticket, 'ignored');
    }
  }

  #end(ticket: Ticket, now: number, ending: Ending): void {
    ticket.route.lastLatencyMs = now - ticket.startedAt;
    this.running.end(ticket, now, ending);
    this.#wake();
  }

  /** After a fault in deciding, makes sure that the work is not lost. Returns whether its handler is to be called. */
  #rescue(ticket: Ticket, fault: unknown): boolean {
    const { loop, reporter } = this.#host;
    reporter.fault('admission', fault);
    if (ticket.state === 'ended') return false;
    if (ticket.wait) guarded(reporter, 'admission', () => this.room.endWait(ticket, true, loop.now()));
    ticket.state = 'running';
    return true;
  }

  #shadowReason(ticket: Ticket, now: number): Reason | undefined {
    if (now >= ticket.deadlineAt) return 'deadline';
    const gate = this.#shadow.judge(ticket, now, this.running.requests);
    if (gate) this.ledger.noteOverload(gate, ticket.rank, now);
    return gate?.reason;
  }

  #isBusy({ cap, route }: Ticket, now: number): boolean {
    const gates = [this.process.gate, cap, route.pool?.gate, route.stall];
    return this.enforcing && gates.some((gate) => gate && now - gate.strainedAt < DEGRADE_FOR_MS);
  }

  #watchMemory(now: number): void {
    if (this.running.requests > 0) this.process.reviewMemory(now, this.running.requests, this.#started);
  }

  #wake(): void {
    if (this.queues.gates.size > 0) this.scheduler.wake();
  }

  #keepSweeping(): void {
    if (this.#sweeping) return;
    this.#sweeping = true;
    const { loop, reporter } = this.#host;
    loop.after(SWEEP_MS, () => {
      this.#sweeping = false;
      if (this.running.pending.size > 0 || this.queues.gates.size > 0) this.#keepSweeping();
      guarded(reporter, 'sweep', () => {
        const now = loop.now();
        this.running.sweep(now);
        this.pools.tick(now);
        this.#watchMemory(now);
      });
      this.#wake();
    });
  }
}
