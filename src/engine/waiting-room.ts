import { rankOf } from '../base/priority.ts';
import type { Reason, Refusal } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import { untilTurnMs } from '../queue/turns.ts';
import type { Host } from './host.ts';
import type { Limiter } from './limiter.ts';
import { Parties } from './parties.ts';
import type { Permit } from './permit.ts';
import type { Recorder } from './recorder.ts';

/** Queues are looked over at least this often. */
export const SWEEP_MS = 20;
/** Refusing a whole backlog in one turn would hold up the work that matters. */
const LEAST_REFUSAL_BATCH = 32;
/** What reading a request and writing its answer take. */
const LEAST_COST_MS = 0.05;
/** Work that may not need what it waits for goes ahead of all that is likely to be shed, and waits less than any client. */
const DOUBTED = { rank: rankOf('high'), waitMs: 800 };
const PROVISIONAL_RANK = rankOf('high');

/** Holds work that cannot start yet, says who goes next, and turns away what has waited too long. */
export class WaitingRoom {
  /** The limiters that have waiters, in the order of their turns. */
  readonly limiters = new Set<Limiter>();
  bounds: Policy['queue'];
  readonly #host: Host;
  readonly #recorder: Recorder;
  readonly #parties: Parties;

  constructor(host: Host, recorder: Recorder, bounds: Policy['queue']) {
    this.#host = host;
    this.#recorder = recorder;
    this.#parties = new Parties(host.random);
    this.bounds = bounds;
  }

  /** Keeps work outside every queue. */
  hold(permit: Permit, now: number): void {
    if (!permit.waiting) permit.wait(this.#host.captureScope());
    this.#limitWait(permit, Infinity, now);
  }

  /** A full queue refuses its least wanted, which may be `permit`. */
  enqueue(permit: Permit, limiter: Limiter, now: number): void {
    if (limiter.queue.size >= this.bounds.maxLength) {
      const loser = limiter.queue.leastWanted(permit.rank)?.permit ?? permit;
      this.shed(loser, 'queue-full', now, limiter);
      if (loser === permit) return;
    }
    const { request, route, rules } = permit;
    const wallNow = this.#host.loop.wallNow();
    const caller = request && this.#parties.caller(permit.caller, wallNow);
    const visitor = request && limiter.queue.strained ? this.#parties.visitor(request, caller!, wallNow) : undefined;
    const maxWaitMs = rules.maxWaitMs ?? this.bounds.maxWaitMs;
    const costMs = LEAST_COST_MS + limiter.costMs(route);
    const doubted = limiter.doubts?.(permit) === true;
    // Some of these will prove critical.
    const rank = permit.provisional ? PROVISIONAL_RANK : permit.rank;
    const terms = doubted
      ? { rank: Math.min(permit.rank, DOUBTED.rank), patient: true, maxWaitMs: DOUBTED.waitMs }
      : { rank, patient: rules.whenBusy === 'delay' || rules.maxWaitMs !== undefined, maxWaitMs };
    if (!permit.waiting) permit.wait(this.#host.captureScope());
    permit.enqueue(limiter, { permit, caller, visitor, route, costMs, doubted, queuedAt: now, ...terms }, now);
    this.limiters.add(limiter);
    this.#limitWait(permit, maxWaitMs, now);
  }

  dequeue(permit: Permit, served: boolean, now: number): void {
    const limiter = permit.queuedAt;
    permit.dequeue(served, now);
    if (!limiter) return;
    if (limiter.queue.size === 0 || served) this.limiters.delete(limiter);
    if (limiter.queue.size > 0) this.limiters.add(limiter);
  }

  readyInMs(now: number): number {
    let soonestMs = Infinity;
    for (const limiter of this.limiters) {
      soonestMs = Math.min(soonestMs, limiter.closedForMs(now, limiter.queue.firstRank));
    }
    return soonestMs;
  }

  /** The open limiter with the most important waiter. */
  nextLimiter(now: number): Limiter | undefined {
    let best: Limiter | undefined;
    let bestRank = Infinity;
    for (const limiter of this.limiters) {
      const rank = limiter.queue.firstRank;
      if (rank < bestRank && limiter.closedForMs(now, rank) === 0) [best, bestRank] = [limiter, rank];
    }
    return best;
  }

  /** Refuses a batch of what has waited too long. What was doubted goes to `retry`, with the limiter that it may pass. */
  expire(now: number, retry: (permit: Permit, passed: Limiter | undefined) => void): void {
    for (const limiter of this.limiters) {
      const most = LEAST_REFUSAL_BATCH + limiter.queue.size / 16;
      for (let count = 0, waiter; count < most && (waiter = limiter.queue.overdue(now)); count++) {
        const { permit, doubted } = waiter;
        if (permit.transport.progress(permit.exchange) === 'gone') this.cancel(permit);
        else if (limiter.doubts?.(permit)) retry(permit, limiter);
        else if (doubted) retry(permit, undefined);
        else this.shed(permit, limiter.reason, now, limiter);
      }
    }
  }

  cancel(permit: Permit): void {
    const now = this.#host.loop.now();
    const limiter = permit.queuedAt;
    this.dequeue(permit, false, now);
    permit.end(now);
    permit.claim?.release();
    if (limiter?.queue.overloaded) this.#recorder.noteOverload(limiter, permit.rank, now);
    this.#recorder.offer(permit);
    this.#recorder.refuse(permit.route, permit.rank, 'client-left', 'refused', now - permit.arrivedAt);
  }

  /** A caller that is out of turn is told when its turn begins. Others' times are jittered, so that they do not return together. */
  shed(permit: Permit, reason: Reason, now: number, overloaded?: Limiter): false {
    const { place } = permit;
    const retryAfterMs =
      place?.standing === 'out-of-turn'
        ? untilTurnMs(place.position)
        : 1000 * (1 + Math.floor(this.#host.random() * 4));
    return this.refuse(permit, { reason, retryAfterMs }, now, overloaded);
  }

  /** Always returns false: the handler is not to be called. */
  refuse(permit: Permit, refusal: Refusal, now: number, overloaded?: Limiter): false {
    const { whenBusy } = permit.rules;
    const { reporter } = this.#host;
    const redirect = overloaded && !permit.first && typeof whenBusy === 'object' ? whenBusy.redirect : undefined;
    this.dequeue(permit, false, now);
    permit.end(now);
    const answer = (): void => {
      guarded(reporter, 'recorder', () => {
        if (overloaded) this.#recorder.noteOverload(overloaded, permit.rank, now);
        this.#recorder.offer(permit);
        const how = redirect ? 'redirected' : 'refused';
        this.#recorder.refuse(permit.route, permit.rank, refusal.reason, how, now - permit.arrivedAt);
      });
      try {
        permit.claim?.release();
        permit.transport.refuse(permit.exchange, permit, refusal, redirect);
      } catch (error) {
        reporter.fault('refusal', error);
        if (permit.request) this.#serveInstead(permit);
      }
    };
    if (permit.scope) permit.scope.runInAsyncScope(answer);
    else answer();
    return false;
  }

  /** Deferred, so that the handler's exceptions are not taken for the agent's. */
  #serveInstead(permit: Permit): void {
    const { loop, reporter } = this.#host;
    const { transport, exchange } = permit;
    loop.defer(() => {
      const progress = guarded(reporter, 'refusal', () => transport.progress(exchange));
      if (progress === 'working' || progress === 'uploading') transport.start(exchange, permit);
    });
  }

  /** Queues time out their own waiters, in order. Only a wait that must end out of that order needs a timer. */
  #limitWait(permit: Permit, maxWaitMs: number, now: number): void {
    const { loop, reporter } = this.#host;
    const endsAt = Math.min(permit.deadlineAt, permit.arrivedAt + maxWaitMs - permit.upstreamMs);
    const inOrder = permit.queuedAt && permit.rules.maxWaitMs === undefined && endsAt > now + maxWaitMs - SWEEP_MS;
    if (inOrder || endsAt === Infinity) return;
    const expire = (): void => {
      const limiter = endsAt === permit.deadlineAt ? undefined : permit.queuedAt;
      this.shed(permit, limiter?.reason ?? 'deadline', loop.now(), limiter);
    };
    permit.setTimer(loop.after(endsAt - now, () => guarded(reporter, 'queue', expire)));
  }
}
