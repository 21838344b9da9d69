import type { Reason, Refusal } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import { Dispatcher } from '../loop/dispatcher.ts';
import type { Policy } from '../policy/policy.ts';
import type { Host } from './host.ts';
import { Jobs } from './jobs.ts';
import { type Limiter, TENURE } from './limiter.ts';
import { type Issuer, Permit, type Work } from './permit.ts';
import { ProcessLimiter } from './process-limiter.ts';
import { Recorder } from './recorder.ts';
import { Resources } from './resources/resources.ts';
import { RequestUsage } from './resources/usage.ts';
import type { Route } from './route.ts';
import { Running } from './running.ts';
import { Shadow } from './shadow.ts';
import { type Ending, isEnding } from './transport.ts';
import { SWEEP_MS, WaitingRoom } from './waiting-room.ts';

/** Degrading empties the queue that called for it, so it lasts a while beyond that. */
const DEGRADE_FOR_MS = 1000;
const NO_LIMITERS: readonly Limiter[] = [];

/** Takes each permit from arrival, through any waits, to its start and its end. A fault here admits the work. */
export class Admission implements Issuer {
  /** Every route, guard and listed host that has been seen. */
  readonly routes = new Set<Route>();
  readonly recorder = new Recorder();
  readonly dispatcher: Dispatcher;
  readonly process: ProcessLimiter;
  readonly resources: Resources;
  readonly room: WaitingRoom;
  readonly jobs: Jobs;
  readonly #running: Running;
  readonly #host: Host;
  readonly #shadow = new Shadow();
  readonly #callerOf: (permit: Permit) => string;
  #enforcing = true;
  #sweeping = false;
  /** When the engine last saw the loop pass from one piece of work to another. */
  #switchedAt = 0;

  constructor(host: Host, policy: Policy, callerOf: (permit: Permit) => string) {
    this.#host = host;
    this.#callerOf = callerOf;
    this.room = new WaitingRoom(host, this.recorder, policy.queue);
    this.dispatcher = new Dispatcher(host.loop, {
      expire: (now) => this.#askQueues(() => this.room.expire(now, this.#retry)),
      readyInMs: (now) => this.#readyInMs(now),
      startNext: (now) => this.#startNext(now),
      overloaded: () => this.process.queue.overloaded,
      pending: () => this.process.requests,
      oldestStartAt: () => this.#running.pending.first?.item.startedAt ?? Infinity,
      hasWaiters: () => this.process.queue.size > 0,
      fault: (error) => host.reporter.fault('dispatcher', error),
    });
    this.process = new ProcessLimiter(host.signals, this.dispatcher, policy);
    this.resources = new Resources(host, this.dispatcher, () => this.#wake());
    this.#running = new Running(this.process, this.resources, this.recorder);
    this.jobs = new Jobs(host.loop, { enforcing: () => this.#enforcing, hasSpare: () => this.#hasSpare() });
  }

  configure(policy: Policy): void {
    this.#enforcing = policy.mode === 'enforce';
    this.room.bounds = policy.queue;
    this.process.configure(policy);
    if (policy.mode === 'off') this.dispatcher.background.review(Infinity);
    this.resources.configure(policy.controller, this.#enforcing);
    this.#wake();
  }

  /** Whether nothing needs to know of each piece of the route's work. */
  isUnlimited({ limiters, limiter, resource, kind }: Route): boolean {
    if (this.recorder.listener || limiter.limit === 0 || (resource && resource.limit < Infinity)) return false;
    return !this.resources.tracing && (kind === 'work' || (limiters.length === 2 && !this.process.countsEveryRequest));
  }

  /** So many requests are going to run without a permit. Each takes about `eachMs`, unless they wait. */
  notePassed(count: number, eachMs: number | undefined): void {
    this.dispatcher.notePassed(count, eachMs);
    this.resources.requests += count;
  }

  /** Returns whether the work has begun, and its handler is to be called now. Else it waits, or was refused. */
  arrive(permit: Permit, now: number): boolean {
    try {
      if (!permit.rules.deferred) this.recorder.offer(permit);
      const ready = this.#enforcing ? this.#preconditions(permit) : undefined;
      return ready ? this.#postpone(permit, ready, now) : this.#decide(permit, now);
    } catch (error) {
      return this.#rescue(permit, error);
    }
  }

  /** Calls the handler of work that has begun. */
  run(permit: Permit): void {
    try {
      permit.transport.start(permit.exchange, permit);
    } finally {
      this.#returned(permit);
    }
  }

  /** Follows work that goes on after its handler has returned. */
  keep(permit: Permit): void {
    this.#running.keep(permit);
    this.#keepSweeping();
    permit.transport.watch(permit.exchange, permit);
  }

  /** Decides again on waiting work, which needs less than it did. */
  reconsider(permit: Permit): void {
    this.#resume(permit, () => this.#decide(permit, this.#host.loop.now()));
  }

  /** Gives a permit to work that began without one. */
  adopt(work: Work<unknown>, arrivedAt: number | undefined): void {
    const now = this.#host.loop.now();
    const permit = new Permit(this, work, arrivedAt ?? now);
    permit.start(this.#limitersOf(permit), now);
    this.keep(permit);
  }

  /** A deferred request is about to take its second permit. The first keeps only its place under a cap. */
  handOver(first: Permit, now: number): void {
    first.route.unadmitted = 0;
    this.#running.forget(first);
    first.handOver(now);
  }

  /** Takes back a second permit that is to be replaced, without counting it. */
  withdraw(second: Permit, now: number): void {
    this.room.dequeue(second, true, now);
    second.first = undefined;
    second.end(now);
  }

  finish(permit: Permit, ending: Ending): void {
    try {
      const now = this.#host.loop.now();
      if (permit.pending && permit.request) {
        permit.route.noteLastStep(this.dispatcher.noteEnded(now, this.room.limiters.size > 0));
        // While requests queue for the loop it never idles, so the time since the last switch was this one's.
        if (this.process.queue.size > 0) permit.route.charge(permit.handlerMs + now - this.#switchedAt);
      }
      this.#switchedAt = now;
      this.#end(permit, now, ending);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
    }
  }

  cancel(permit: Permit): void {
    this.room.cancel(permit);
  }

  /** Refuses work, or in shadow mode only counts that. Returns whether it was refused. */
  objects(route: Route, rank: number, reason: Reason): boolean {
    if (this.#enforcing) route.tally(rank).offered++;
    this.recorder.refuse(route, rank, reason, this.#enforcing ? 'refused' : 'shadow', 0);
    return this.#enforcing;
  }

  tick(now: number): void {
    this.process.review(now);
    this.process.reviewMemory(now);
    this.dispatcher.background.review(now);
    if (this.jobs.running > 0) this.resources.wantTracing(now);
    this.resources.tick(now, this.routes, this.process.loopFull);
    this.#wake();
  }

  #limitersOf({ rank, route, rules, borrowed, provisional, first }: Permit): readonly Limiter[] {
    if (rank === 0 || borrowed) return NO_LIMITERS;
    const limiters = provisional ? route.limiters.filter(({ tenure }) => tenure === TENURE.brief) : route.limiters;
    return rules.cap && !first ? [rules.cap, ...limiters] : limiters;
  }

  /** Requests that wait for a cap, or for a route that hangs, want no capacity that a job could take. */
  #hasSpare(): boolean {
    for (const limiter of this.room.limiters) {
      if (limiter === this.process || limiter.reason === 'saturated') return false;
    }
    return this.resources.waitingJobs === 0 && !(this.process.limit < Infinity && this.process.pressure >= 1);
  }

  /** A shared quota must answer first. */
  #preconditions(permit: Permit): Promise<unknown> | undefined {
    const { claim } = permit;
    if (claim?.refusal) return undefined;
    const received = this.#awaitBody(permit);
    return received && claim?.wait ? Promise.all([received, claim.wait]) : (received ?? claim?.wait);
  }

  /** A cap's slot is kept to the end, so a scarce one is not given to a slow upload. */
  #awaitBody(permit: Permit): Promise<void> | undefined {
    if (!permit.rules.cap?.isScarce || permit.awaitedBody) return undefined;
    permit.awaitedBody = true;
    return permit.transport.received?.(permit.exchange);
  }

  #postpone(permit: Permit, ready: Promise<unknown>, now: number): false {
    const { loop } = this.#host;
    this.room.hold(permit, now);
    const resume = (): void => {
      if (!permit.waiting) return;
      const resumedAt = loop.now();
      permit.upstreamMs -= resumedAt - now;
      this.#resume(permit, () => this.#decide(permit, resumedAt));
    };
    // Deferred, so that a handler's exception is an uncaught exception as usual, and not a rejection.
    void ready.finally(() => loop.defer(resume));
    return false;
  }

  /** The one place where a request is started, queued or refused. `passed` has just given it its turn. */
  #decide(permit: Permit, now: number, passed?: Limiter): boolean {
    this.#switchedAt = now;
    const limiters = this.#limitersOf(permit);
    if (permit.rank === 0) return this.#begin(permit, limiters, now, undefined);
    if (this.process.requests > 0) this.process.reviewMemory(now);
    if (!this.#enforcing)
      return this.#begin(
        permit,
        limiters,
        now,
        passed || permit.provisional ? undefined : this.#judge(permit, limiters, now),
      );
    if (permit.claim?.refusal) return this.room.refuse(permit, permit.claim.refusal, now);
    if (now >= permit.deadlineAt) return this.room.shed(permit, 'deadline', now);

    // The cap may have become scarce while it waited for something else.
    const received = this.#awaitBody(permit);
    if (received) {
      this.room.dequeue(permit, true, now);
      return this.#postpone(permit, received, now);
    }

    const { process } = this;
    let blocker = this.#blocker(permit, limiters, now, passed);
    if (!blocker && !passed && permit.request && (process.queue.size > 0 || !this.dispatcher.mayRunInline(now)))
      blocker = process;
    if (!blocker) return this.#begin(permit, limiters, now, undefined);
    this.room.dequeue(permit, true, now);
    permit.caller ||= this.#callerOf(permit);
    this.room.enqueue(permit, blocker, now);
    if (blocker === process) process.noteQueued(now);
    this.dispatcher.wake();
    this.#keepSweeping();
    return false;
  }

  #blocker(
    permit: Permit,
    limiters: readonly Limiter[],
    now: number,
    passed: Limiter | undefined,
  ): Limiter | undefined {
    // An open limiter is about to start its waiters. Work that has waited once yields only to a higher class.
    const ahead = passed ? permit.rank - 1 : permit.rank;
    for (const limiter of limiters) {
      if (limiter === passed) continue;
      const hasWaiters = limiter !== this.process && limiter.queue.firstRank <= ahead;
      if ((hasWaiters || limiter.closedForMs(now, permit.rank) > 0) && !limiter.waives?.(permit)) return limiter;
    }
    return undefined;
  }

  /** Why shadow mode would have refused the work. */
  #judge(permit: Permit, limiters: readonly Limiter[], now: number): Reason | undefined {
    if (now >= permit.deadlineAt) return 'deadline';
    const limiter = this.#shadow.judge(permit, limiters, now);
    if (limiter) this.recorder.noteOverload(limiter, permit.rank, now);
    return limiter?.reason;
  }

  #begin(permit: Permit, limiters: readonly Limiter[], now: number, shadowed: Reason | undefined): boolean {
    const spent: Refusal | undefined = permit.claim?.commit();
    if (spent && this.#enforcing) return this.room.refuse(permit, spent, now);
    if (permit.scope) this.room.dequeue(permit, true, now);
    if (permit.rules.whenBusy === 'degrade') {
      permit.degraded = this.#enforcing && limiters.some(({ queue }) => now - queue.strainedAt < DEGRADE_FOR_MS);
    }
    if (permit.request && !permit.first) {
      this.resources.requests++;
      if (this.resources.tracing) permit.usage = new RequestUsage(permit.route, now);
    } else if (permit.first && permit.usage) permit.usage.startedAt = now;
    permit.start(limiters, now);
    permit.shadowed = shadowed ?? spent?.reason ?? permit.first?.shadowed;
    if (!permit.deferral) this.recorder.admit(permit);
    return true;
  }

  /** Deferred, so that the handler's exceptions are not taken for the queue's. */
  readonly #retry = (permit: Permit, passed: Limiter | undefined): void => {
    const { loop } = this.#host;
    this.room.dequeue(permit, true, loop.now());
    loop.defer(() => permit.waiting && this.#resume(permit, () => this.#decide(permit, loop.now(), passed)));
  };

  #readyInMs(now: number): number {
    if (this.room.limiters.size === 0) {
      this.jobs.wake();
      return Infinity;
    }
    return this.#askQueues(() => this.room.readyInMs(now)) ?? 0;
  }

  #startNext(now: number): void {
    const limiter = this.#askQueues(() => this.room.nextLimiter(now)) ?? [...this.room.limiters][0]!;
    const { permit } = this.#askQueues(() => limiter.queue.choose(now)) ?? limiter.queue.leastWanted(0)!;
    const overloaded = limiter.queue.overloaded ? limiter : undefined;
    this.#resume(permit, () =>
      (overloaded || permit.first) && permit.transport.gaveUp?.(permit.exchange)
        ? this.room.shed(permit, 'client-left', now, overloaded)
        : this.#decide(permit, now, limiter),
    );
  }

  /** With no answer, after a fault or a change of mode, the waiters all start, in any order. */
  #askQueues<Answer>(question: () => Answer): Answer | undefined {
    return this.#enforcing ? guarded(this.#host.reporter, 'queue', question) : undefined;
  }

  /** Back in the async context of its arrival, runs waiting work if `decide` says that it has begun. */
  #resume(permit: Permit, decide: () => boolean): void {
    permit.scope!.runInAsyncScope(() => {
      let begun: boolean;
      try {
        if (permit.transport.progress(permit.exchange) === 'gone') return permit.cancel();
        begun = decide();
      } catch (error) {
        begun = this.#rescue(permit, error);
      }
      if (begun) this.run(permit);
    });
  }

  #returned(permit: Permit): void {
    try {
      const now = (this.#switchedAt = this.#host.loop.now());
      const { rules, route } = permit;
      permit.handlerMs = now - permit.startedAt;
      const progress = rules.longLived && !rules.cap ? 'ignored' : permit.transport.progress(permit.exchange);
      const ended = isEnding(progress);
      this.dispatcher.noteStarted(permit.startedAt, now, ended, permit.provisional ? undefined : route.lastStepMs);
      if (!permit.running || permit.handedOver) return;
      if (!ended) return this.keep(permit);
      if (permit.scope) route.charge(permit.handlerMs);
      this.#end(permit, now, progress);
    } catch (error) {
      this.#host.reporter.fault('completion', error);
      // Nothing would ever give back its slots.
      if (!permit.pending) permit.finish('ignored');
    }
  }

  #end(permit: Permit, now: number, ending: Ending): void {
    this.#running.end(permit, now, ending);
    this.#wake();
  }

  /** After a fault in deciding, makes sure that the work is not lost. Returns whether its handler is to be called. */
  #rescue(permit: Permit, fault: unknown): boolean {
    const { loop, reporter } = this.#host;
    reporter.fault('admission', fault);
    if (permit.ended) return false;
    guarded(reporter, 'admission', () => this.room.dequeue(permit, true, loop.now()));
    if (!permit.running) permit.start(NO_LIMITERS, loop.now());
    return true;
  }

  #wake(): void {
    if (this.room.limiters.size > 0) this.dispatcher.wake();
    this.jobs.wake();
  }

  #keepSweeping(): void {
    if (this.#sweeping) return;
    this.#sweeping = true;
    const { loop, reporter } = this.#host;
    loop.after(SWEEP_MS, () => {
      this.#sweeping = false;
      if (this.#running.pending.size > 0 || this.room.limiters.size > 0) this.#keepSweeping();
      guarded(reporter, 'sweep', () => {
        const now = loop.now();
        this.#running.sweep(now);
        this.resources.inference.review(now);
        if (this.process.requests > 0) this.process.reviewMemory(now);
      });
      this.#wake();
    });
  }
}
