import type { Link } from '../base/chain.ts';
import type { Priority } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { RequestFacts } from '../base/request.ts';
import type { WhenBusy } from '../policy/policy.ts';
import type { Place } from '../queue/flow.ts';
import type { Waiter } from '../queue/waiter.ts';
import type { Deferral } from './deferral.ts';
import { type FixedLimiter, type Limiter, TENURE, type Tenure } from './limiter.ts';
import type { QuotaClaim } from './quotas/quotas.ts';
import type { RequestUsage } from './resources/usage.ts';
import type { Route } from './route.ts';
import type { Ending, Handle, Scope, Terms, Transport } from './transport.ts';

/** A permit only moves forward through these. */
const NEW = 0;
const WAITING = 1;
const RUNNING = 2;
const ENDED = 3;
const STATES = ['new', 'waiting', 'running', 'ended'] as const;
const NONE: readonly Limiter[] = [];

/** What the policy, or a guard's options, say of a piece of work. */
export interface Rules {
  readonly whenBusy: WhenBusy;
  readonly longLived: boolean;
  readonly cap: FixedLimiter | undefined;
  /** The app names the class, with `admit()`. */
  readonly deferred: boolean;
  /** Replaces the policy's longest wait, and holds under overload too. */
  readonly maxWaitMs: number | undefined;
}

export const NO_RULES: Rules = {
  whenBusy: 'reject',
  longLived: false,
  cap: undefined,
  deferred: false,
  maxWaitMs: undefined,
};

/** One piece of work as it arrives. */
export interface Work<Exchange> {
  readonly exchange: Exchange;
  readonly transport: Transport<Exchange>;
  readonly route: Route;
  /** Undefined for guards and outgoing calls. */
  readonly request: RequestFacts | undefined;
  readonly terms: Terms;
  readonly rules: Rules;
}

export interface QueuedPermit extends Waiter {
  readonly permit: Permit;
  /** Whether its limiter doubted it when it joined. */
  readonly doubted: boolean;
}

export interface Issuer {
  finish(permit: Permit, ending: Ending): void;
  cancel(permit: Permit): void;
}

interface Wait {
  readonly scope: Scope;
  limiter: Limiter | undefined;
  place: Place<QueuedPermit> | undefined;
  cancelTimer: (() => void) | undefined;
}

/**
 * One piece of work, from arrival to its end. It alone changes its state, its place in a queue and its slots, so
 * it waits in one queue at a time, holds no slot meanwhile, and gives each slot back once.
 */
export class Permit<Exchange = unknown> implements Terms, Handle {
  readonly exchange: Exchange;
  readonly transport: Transport<Exchange>;
  readonly route: Route;
  readonly request: RequestFacts | undefined;
  readonly rules: Rules;
  readonly priority: Priority;
  readonly rank: number;
  readonly deadlineAt: number;
  readonly claim: QuotaClaim | undefined;
  readonly arrivedAt: number;

  /** Empty until it is needed. */
  caller = '';
  /** Time that it had already waited on arrival, less any that was no queue's doing. */
  upstreamMs = 0;
  degraded = false;
  /** It has been held until its body came, which happens once. */
  awaitedBody = false;
  /** It runs in the slots of the call that it is nested in, and takes none. */
  borrowed = false;
  usage: RequestUsage | undefined = undefined;
  /** It has been counted as offered. */
  offered = false;
  /** Why shadow mode would have refused it. */
  shadowed: Reason | undefined = undefined;
  /** On the first permit of a deferred request. */
  deferral: Deferral | undefined = undefined;
  /** It is expected to ask again before it does much, so it is let in ahead of its class, and past most limits. */
  provisional = false;
  /** On the second permit of a deferred request. They end together. */
  first: Permit | undefined = undefined;
  /** The event-loop time that its handler took to return. */
  handlerMs = 0;
  /** Its place among the work that outlasted its handler's return. */
  pending: Link<Permit> | undefined = undefined;
  /** When its client was first seen to have left. */
  goneAt = Infinity;

  readonly #issuer: Issuer;
  #state = NEW;
  #wait: Wait | undefined = undefined;
  #held = NONE;
  #tenure: Tenure = TENURE.brief;
  #startedAt = 0;
  #handedOver = false;

  constructor(issuer: Issuer, { exchange, transport, route, request, terms, rules }: Work<Exchange>, now: number) {
    this.#issuer = issuer;
    this.exchange = exchange;
    this.transport = transport;
    this.route = route;
    this.request = request;
    this.rules = rules;
    this.priority = terms.priority;
    this.rank = terms.rank;
    this.deadlineAt = terms.deadlineAt;
    this.claim = terms.claim;
    this.arrivedAt = now;
  }

  get waiting(): boolean {
    return this.#state === WAITING;
  }

  get running(): boolean {
    return this.#state === RUNNING;
  }

  get ended(): boolean {
    return this.#state === ENDED;
  }

  /** Where it arrived, if it has ever had to wait. */
  get scope(): Scope | undefined {
    return this.#wait?.scope;
  }

  get queuedAt(): Limiter | undefined {
    return this.#wait?.limiter;
  }

  get place(): Place<QueuedPermit> | undefined {
    return this.#wait?.place;
  }

  get startedAt(): number {
    return this.#startedAt;
  }

  /** Whether its latency says anything about its route. */
  get measured(): boolean {
    return this.#held !== NONE && this.#tenure <= TENURE.working;
  }

  get handedOver(): boolean {
    return this.#handedOver;
  }

  finish(ending: Ending): void {
    if (this.running && !this.#handedOver) this.#issuer.finish(this, ending);
  }

  cancel(): void {
    if (this.waiting) this.#issuer.cancel(this);
  }

  wait(scope: Scope): void {
    this.#become(WAITING);
    this.#wait = { scope, limiter: undefined, place: undefined, cancelTimer: undefined };
  }

  enqueue(limiter: Limiter, waiter: QueuedPermit, now: number): void {
    if (!this.waiting || this.queuedAt) throw new Error('Only a waiting permit that is in no queue can join one.');
    this.#wait!.place = limiter.queue.add(waiter, now);
    this.#wait!.limiter = limiter;
  }

  /** Replaces the timer that ends its wait. */
  setTimer(cancel: () => void): void {
    this.#wait!.cancelTimer?.();
    this.#wait!.cancelTimer = cancel;
  }

  /** Leaves its queue, if it is in one. It goes on waiting. */
  dequeue(served: boolean, now: number): void {
    const wait = this.#wait;
    if (!wait) return;
    const { limiter, place, cancelTimer } = wait;
    wait.limiter = wait.place = wait.cancelTimer = undefined;
    cancelTimer?.();
    if (place) limiter!.queue.remove(place, served, now);
  }

  start(limiters: readonly Limiter[], now: number): void {
    this.#become(RUNNING);
    this.#startedAt = now;
    if (limiters.length > 0) this.#held = limiters;
    for (const limiter of limiters) limiter.enter(this, now);
  }

  /** Gives back every slot whose tenure is shorter than `tenure`. */
  keepOnly(tenure: Tenure, now: number): void {
    const from = this.#tenure;
    if (tenure <= from) return;
    this.#tenure = tenure;
    for (const limiter of this.#held) if (limiter.tenure >= from && limiter.tenure < tenure) limiter.leave(this, now);
  }

  /** Leaves the rest of the work to a second permit. */
  handOver(now: number): void {
    this.#handedOver = true;
    this.keepOnly(TENURE.whole, now);
  }

  /** Takes back the slots that it gave up while its client set the pace, and is timed afresh. */
  resume(now: number): void {
    if (!this.running || this.#tenure !== TENURE.whole) return;
    this.#tenure = TENURE.brief;
    this.#startedAt = now;
    for (const limiter of this.#held) if (limiter.tenure < TENURE.whole) limiter.enter(this, now);
  }

  end(now: number): void {
    const held = this.#held;
    this.#become(ENDED);
    this.#held = NONE;
    for (const limiter of held) if (limiter.tenure >= this.#tenure) limiter.leave(this, now);
    this.first?.end(now);
  }

  #become(state: number): void {
    if (state <= this.#state)
      throw new Error(`A permit that is ${STATES[this.#state]} cannot become ${STATES[state]}.`);
    if (this.queuedAt) throw new Error('A permit must leave its queue first.');
    this.#state = state;
  }
}
