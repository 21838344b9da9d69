import type { Link } from '../base/chain.ts';
import { rankOf, type Priority } from '../base/priority.ts';
import { ShedError, type Refusal } from '../base/refusal.ts';
import type { Ending, Progress, Scope, Ticket, Transport } from '../engine/ticket.ts';
import { outcomeOfStatus, parseRetryAfterMs, type Outcome } from './outcome.ts';
import type { Protection } from './protection.ts';
import type { Unticketed } from './quick-lane.ts';
import type { Turn } from './rate-queue.ts';

/** A request that is still being written after this long is a stream, or forgotten, and gives up its slot. */
const UPLOAD_MS = 1000;

const AT_GATE: Transport<Call> = {
  start: ({ exchange }) => exchange.leaveGate(undefined),
  refuse: ({ exchange }, refusal) => exchange.leaveGate(refusal),
  progress: ({ exchange }) => exchange.progress(),
  watch() {},
};

/**
 * One call on its way past the throttle and breaker, the rate and the gate, in that order, so that it holds no slot
 * while it waits. Its owner starts the work unless it is `waiting` or has a `refusal`, and then must `finish` it.
 */
export class Call implements Turn, Unticketed {
  readonly rank: number;
  refusal: Refusal | undefined = undefined;
  /** Whether the request is still being written, for owners that can tell. */
  uploading: (() => boolean) | undefined = undefined;
  /** Tells the gate that nobody wants the result any more, for work that an abort does not end. */
  signal: AbortSignal | undefined = undefined;
  link: Link<Turn> | undefined = undefined;
  cancelTimer: (() => void) | undefined = undefined;

  private readonly protection: Protection;
  private readonly priority: Priority;
  private readonly deadlineAt: number;
  private state: 'waiting' | 'running' | 'ended' = 'waiting';
  /** The breaker's pass, or 0 if this call is not to count there. */
  private pass = 0;
  private ticket: Ticket<Call> | undefined = undefined;
  private inLane: Link<Unticketed> | undefined = undefined;
  private scope: Scope | undefined = undefined;
  private onDecided: (() => void) | undefined = undefined;

  constructor(protection: Protection, priority: Priority, deadlineAt: number) {
    this.protection = protection;
    this.priority = priority;
    this.rank = rankOf(priority);
    this.deadlineAt = deadlineAt;
  }

  get waiting(): boolean {
    return this.state === 'waiting';
  }

  arrive(): void {
    const { protection, rank } = this;
    if (rank === 0) return this.enterGate();
    const screened = protection.health.screen(rank, protection.enforcing);
    if (typeof screened === 'number') this.pass = screened;
    const turn = typeof screened === 'number' ? protection.takeTurn(this, this.deadlineAt) : screened;
    if (turn === 'wait') this.scope = protection.dependencies.captureScope();
    else if (turn === 'go' || !this.refuse(turn)) this.enterGate();
  }

  /** `task` runs once, in the async context that made the call, unless the call is finished first. */
  whenDecided(task: () => void): void {
    this.onDecided = task;
  }

  error(): ShedError {
    return new ShedError(this.protection.subject, this.refusal!);
  }

  answered(status: number, retryAfter: unknown): void {
    const outcome = outcomeOfStatus(status);
    const waitMs = outcome === 'success' ? undefined : parseRetryAfterMs(retryAfter, this.protection.clock.wallNow());
    this.finish(outcome, waitMs);
  }

  /** Ends the call, waiting or running. Only the first time counts. */
  finish(outcome: Outcome, retryAfterMs?: number): void {
    const { state, ticket, protection } = this;
    if (state === 'ended') return;
    this.state = 'ended';
    const { engine, health, lane } = protection;
    if (state === 'waiting') {
      if (ticket) engine.cancel(ticket);
      else protection.rateQueue.leave(this);
      return health.forget(this.pass);
    }
    if (ticket) {
      engine.finish(ticket, endingOf(outcome));
      lane.noteTimed();
    } else lane.leave(this.inLane!, this.rank);
    health.record(this.rank, this.pass, outcome, retryAfterMs, ticket ? ticket.startedAt : lane.turnAt);
  }

  takeTicket(): void {
    const { engine, gate } = this.protection;
    this.ticket = engine.work.enter(gate, this, AT_GATE, this.priority, Infinity);
    // If the gate has closed within the turn, it is too late to wait.
    engine.cancel(this.ticket);
  }

  proceed(refusal: Refusal | undefined): void {
    this.scope!.runInAsyncScope(() => {
      const objection = refusal ?? this.protection.health.recheck(this.rank, this.pass);
      if (!objection || !this.refuse(objection)) this.enterGate();
      if (!this.waiting) this.onDecided?.();
    });
  }

  leaveGate(refusal: Refusal | undefined): void {
    if (!this.waiting) return;
    const { engine, health } = this.protection;
    const objection = refusal ? undefined : health.recheck(this.rank, this.pass);
    if (refusal) this.end(refusal);
    else if (objection && this.refuse(objection)) engine.finish(this.ticket!, 'ignored');
    else this.run();
    // With no ticket yet, the gate has refused on arrival, and whoever is entering it takes it from here.
    if (this.ticket) this.onDecided?.();
  }

  progress(): Progress {
    if (this.state !== 'running') return 'working';
    const now = this.protection.clock.now();
    if (this.signal?.aborted || now >= this.deadlineAt) return 'gone';
    return now - this.ticket!.startedAt > UPLOAD_MS && this.uploading?.() ? 'uploading' : 'working';
  }

  private enterGate(): void {
    const { engine, gate, lane, kind } = this.protection;
    this.inLane = lane.enter(this, kind === 'guard' && this.deadlineAt === Infinity);
    if (!this.inLane) this.ticket = engine.work.enter(gate, this, AT_GATE, this.priority, this.deadlineAt);
    if (this.inLane || this.ticket!.state === 'running') this.run();
  }

  private run(): void {
    this.state = 'running';
    this.protection.health.noteStarted();
  }

  /** False in shadow mode, where the refusal is only counted. */
  private refuse(refusal: Refusal): boolean {
    const { engine, gate, enforcing } = this.protection;
    engine.work.countRefusal(gate, this.priority, refusal.reason);
    if (enforcing) this.end(refusal);
    return enforcing;
  }

  private end(refusal: Refusal): void {
    this.state = 'ended';
    this.refusal = refusal;
    this.protection.health.forget(this.pass);
  }
}

function endingOf(outcome: Outcome): Ending {
  return outcome === 'success' ? 'success' : outcome === 'abandoned' ? 'ignored' : 'failure';
}
