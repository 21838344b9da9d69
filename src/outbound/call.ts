import type { Link } from '../base/chain.ts';
import { rankOf, type Priority } from '../base/priority.ts';
import { ShedError, type Refusal } from '../base/refusal.ts';
import { type Caller, CallSlot } from '../engine/call-slot.ts';
import type { Job } from '../engine/jobs.ts';
import type { RequestUsage } from '../engine/resources/usage.ts';
import type { Ending, Progress, Scope, Terms } from '../engine/transport.ts';
import { outcomeOfStatus, parseRetryAfterMs, type Outcome } from './outcome.ts';
import type { Protection } from './protection.ts';
import type { Turn } from './rate-queue.ts';

/** A request that is still being written after this long is a stream, and counts only toward `maxConcurrency`. */
const UPLOAD_MS = 1000;
/** An open request to which the app has written nothing for this long is forgotten, and gives that slot up too. */
const FORGOTTEN_MS = 30_000;

/** What a call takes from the code that makes it. */
export interface CallContext {
  readonly priority: Priority;
  readonly deadlineAt: number;
  readonly usage?: RequestUsage | undefined;
  readonly job?: Job | undefined;
  /** The guarded calls that it runs inside, innermost last. */
  readonly within?: readonly CallSlot[] | undefined;
}

/**
 * One call on its way past the throttle and breaker, the rate and the limit, in that order, so that it holds no slot
 * while it waits. Its owner starts the work unless it is `waiting` or has a `refusal`, and then must `finish` it.
 */
export class Call implements Turn, Caller, Terms {
  readonly priority: Priority;
  readonly rank: number;
  readonly deadlineAt: number;
  readonly usage: RequestUsage | undefined;
  readonly job: Job | undefined;
  readonly degraded = false;
  readonly claim = undefined;
  refusal: Refusal | undefined = undefined;
  slot: CallSlot | undefined = undefined;
  /** Whether the request is still being written, for owners that can tell. */
  uploading: (() => boolean) | undefined = undefined;
  /** Grows with each write. Gives undefined unless the request is waiting for the app to write more. */
  written: (() => number | undefined) | undefined = undefined;
  /** Says that nobody wants the result any more, for work that an abort does not end. */
  signal: AbortSignal | undefined = undefined;
  link: Link<Turn> | undefined = undefined;
  cancelTimer: (() => void) | undefined = undefined;

  private readonly protection: Protection;
  private readonly within: CallContext['within'];
  private state: 'waiting' | 'running' | 'ended' = 'waiting';
  /** The breaker's pass, or 0 if this call is not to count there. */
  private pass = 0;
  private lastWritten: number | undefined = undefined;
  private wroteAt = 0;
  private scope: Scope | undefined = undefined;
  private onDecided: (() => void) | undefined = undefined;

  /** A call that is `optional` has a fallback, so its request is not held at the door for its sake. */
  constructor(protection: Protection, context: CallContext, optional: boolean) {
    this.protection = protection;
    this.priority = context.priority;
    this.rank = rankOf(context.priority);
    this.deadlineAt = context.deadlineAt;
    this.usage = optional ? undefined : context.usage;
    this.job = context.job;
    this.within = context.within;
  }

  get waiting(): boolean {
    return this.state === 'waiting';
  }

  get capped(): boolean {
    return this.protection.target.rules.cap !== undefined;
  }

  arrive(): void {
    const { protection, rank } = this;
    if (rank === 0) return this.takeSlot();
    const screened = protection.health.screen(rank, protection.enforcing);
    if (typeof screened === 'number') this.pass = screened;
    const turn =
      typeof screened === 'number' ? protection.takeTurn(this, this.deadlineAt, this.job !== undefined) : screened;
    if (turn === 'wait') this.scope = protection.dependencies.captureScope();
    else if (turn === 'go' || !this.refuse(turn)) this.takeSlot();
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
    const { state, slot, protection } = this;
    if (state === 'ended') return;
    this.state = 'ended';
    if (slot) slot.release(state === 'waiting' ? 'ignored' : endingOf(outcome));
    else protection.rateQueue.leave(this);
    if (state === 'waiting') protection.health.forget(this.pass);
    else protection.health.record(this.rank, this.pass, outcome, retryAfterMs, slot!.startedAt);
  }

  proceed(refusal: Refusal | undefined): void {
    this.scope!.runInAsyncScope(() => {
      const objection = refusal ?? this.protection.health.recheck(this.rank, this.pass);
      if (!objection || !this.refuse(objection)) this.takeSlot();
      if (!this.waiting) this.onDecided?.();
    });
  }

  decided(refusal: Refusal | undefined): void {
    if (!this.waiting) return;
    const objection = refusal ? undefined : this.protection.health.recheck(this.rank, this.pass);
    if (refusal) this.end(refusal);
    else if (objection && this.refuse(objection)) this.slot!.release('ignored');
    else this.state = 'running';
    this.onDecided?.();
  }

  progress(): Progress {
    if (this.state !== 'running') return 'working';
    const now = this.protection.clock.now();
    if (this.signal?.aborted || now >= this.deadlineAt) return 'gone';
    if (this.silentForMs(now) > FORGOTTEN_MS) return 'ignored';
    return now - this.slot!.startedAt > UPLOAD_MS && this.uploading?.() ? 'uploading' : 'working';
  }

  private silentForMs(now: number): number {
    const written = this.written?.();
    if (written === undefined || written !== this.lastWritten) this.wroteAt = now;
    this.lastWritten = written;
    return now - this.wroteAt;
  }

  private takeSlot(): void {
    const { engine, target } = this.protection;
    const slot = (this.slot = new CallSlot(engine.calls, target, this));
    slot.enter(this, this.within);
    if (slot.refusal) this.end(slot.refusal);
    else if (!slot.waiting) this.state = 'running';
  }

  /** False in shadow mode, where the refusal is only counted. */
  private refuse(refusal: Refusal): boolean {
    const { engine, target } = this.protection;
    const refused = engine.calls.admission.objects(target.route, this.rank, refusal.reason);
    if (refused) this.end(refusal);
    return refused;
  }

  private end(refusal: Refusal): void {
    this.state = 'ended';
    this.refusal = refusal;
    this.protection.health.forget(this.pass);
  }
}

export function endingOf(outcome: Outcome): Ending {
  return outcome === 'success' ? 'success' : outcome === 'abandoned' ? 'ignored' : 'failure';
}
