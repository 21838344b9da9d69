// How the engine acts on work, whatever protocol or API brought it.
import type { Priority } from '../base/priority.ts';
import type { Refusal } from '../base/refusal.ts';
import type { Deferral } from './deferral.ts';
import type { Job } from './jobs.ts';
import type { QuotaClaim } from './quotas/quotas.ts';
import type { RequestUsage } from './resources/usage.ts';

/** How work ended. Only a `success` counts as throughput; `ignored` says nothing about the service. */
export type Ending = 'success' | 'failure' | 'ignored';

/**
 * - `working`: waiting for its handler, or being handled.
 * - `uploading`, `streaming`: moving at the client's pace.
 * - `gone`: the client left, but the handler has not ended.
 */
export type Progress = 'working' | 'uploading' | 'streaming' | 'gone' | Ending;

export function isEnding(progress: Progress): progress is Ending {
  return progress === 'success' || progress === 'failure' || progress === 'ignored';
}

/** The terms on which work is admitted. Work on the fast path has these and no permit. */
export interface Terms {
  readonly priority: Priority;
  readonly rank: number;
  readonly degraded: boolean;
  readonly deadlineAt: number;
  readonly claim: QuotaClaim | undefined;
  /** Set while requests are traced. It must then reach every resource that the work acquires. */
  readonly usage: RequestUsage | undefined;
  /** Set on a route with `priority: deferred`. It must reach the app's call of `admit()`. */
  readonly deferral?: Deferral | undefined;
  /** Set for calls that a background job makes. */
  readonly job?: Job | undefined;
}

/** What a transport keeps of a permit. Neither method does anything the second time. */
export interface Handle {
  readonly waiting: boolean;
  /** The work has ended, and its slots are free. */
  finish(ending: Ending): void;
  /** Takes waiting work out of its queue. Its transport is not told. */
  cancel(): void;
}

/** One object serves all work of one kind. */
export interface Transport<Exchange> {
  /** Runs the app's handler, whose exceptions pass through the engine untouched. */
  start(exchange: Exchange, terms: Terms): void;
  /** `redirect` is where to send the client instead, if the policy says so. */
  refuse(exchange: Exchange, terms: Terms, refusal: Refusal, redirect: string | undefined): void;
  /** Asked before a waiter starts, when its handler returns, and now and then while it runs. */
  progress(exchange: Exchange): Progress;
  /** The handler returned before the work ended: arrange to finish `permit` when it does. */
  watch(exchange: Exchange, permit: Handle): void;
  /** Settles once the work could run without waiting for its client. Undefined if it can now. */
  received?(exchange: Exchange): Promise<void> | undefined;
  /** Whether the client of waiting work has stopped waiting for its answer. Such work is run, except under overload. */
  gaveUp?(exchange: Exchange): boolean;
  /** How long work had been kept from admission, behind earlier work on its connection. */
  waitedMs?(exchange: Exchange): number;
}

/** The async context in which work arrived. */
export interface Scope {
  runInAsyncScope(task: () => void): void;
}
