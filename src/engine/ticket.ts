import type { Place } from '../admission/fair-queue.ts';
import type { Gate } from '../admission/gate.ts';
import type { Link } from '../base/chain.ts';
import { type Priority, rankOf } from '../base/priority.ts';
import type { Refusal } from '../base/refusal.ts';
import type { RequestFacts } from '../base/request.ts';
import type { WhenBusy } from '../policy/policy.ts';
import type { QuotaClaim } from './quotas/quotas.ts';
import type { RouteState } from './route-state.ts';

/** How work ended. Only a `success` counts as throughput; `ignored` says nothing about the service. */
export type Ending = 'success' | 'failure' | 'ignored';

/**
 * - `working`: waiting for its handler, or being handled.
 * - `uploading`, `streaming`: moving at the client's pace, so it holds no slot.
 * - `gone`: the client left, but the handler has not ended.
 */
export type Progress = 'working' | 'uploading' | 'streaming' | 'gone' | Ending;

export function isEnding(progress: Progress): progress is Ending {
  return progress === 'success' || progress === 'failure' || progress === 'ignored';
}

/** What a transport may read of work that is about to start. Not all such work has a ticket. */
export interface Admitted<Exchange> {
  readonly exchange: Exchange;
  readonly priority: Priority;
  readonly degraded: boolean;
  readonly deadlineAt: number;
  readonly claim?: QuotaClaim | undefined;
}

/** How the engine acts on one kind of work. One object serves all tickets of that kind. */
export interface Transport<Exchange> {
  /** Runs the app's handler, whose exceptions pass through the engine untouched. */
  start(work: Admitted<Exchange>): void;
  /** `redirect` is where to send the client instead, if the policy says so. */
  refuse(ticket: Ticket<Exchange>, refusal: Refusal, redirect: string | undefined): void;
  /** Asked before a waiter starts, when its handler returns, and now and then while it runs. */
  progress(work: Admitted<Exchange>): Progress;
  /** The handler returned before the work ended: arrange to call `Engine.finish` when it does. */
  watch(ticket: Ticket<Exchange>): void;
}

/** The async context in which work arrived. */
export interface Scope {
  runInAsyncScope(task: () => void): void;
}

/** One piece of work, from arrival to its end. Transports read it; only the engine writes it. */
export class Ticket<Exchange = unknown> implements Admitted<Exchange> {
  readonly exchange: Exchange;
  readonly transport: Transport<Exchange>;
  readonly route: RouteState;
  /** Undefined for guards and outgoing calls. */
  readonly request: RequestFacts | undefined;
  readonly arrivedAt: number;
  readonly priority: Priority;
  readonly rank: number;

  state: 'new' | 'waiting' | 'running' | 'ended' = 'new';
  degraded = false;
  whenBusy: WhenBusy = 'reject';
  longLived = false;
  deadlineAt = Infinity;
  /** Empty until it is needed. */
  caller = '';
  claim: QuotaClaim | undefined = undefined;
  /** The gate of a `maxConcurrency` setting. */
  cap: Gate<Ticket> | undefined = undefined;

  /** While it waits. */
  wait: Wait | undefined = undefined;
  /** Time that it had already waited on arrival. */
  upstreamMs = 0;
  cost = 0;
  queuedAt = 0;
  maxWaitMs = 0;

  /** While it runs. */
  startedAt = 0;
  /** Bits of SLOT. */
  slots = 0;
  link: Link<Ticket> | undefined = undefined;
  goneAt = 0;

  constructor(
    exchange: Exchange,
    transport: Transport<Exchange>,
    route: RouteState,
    request: RequestFacts | undefined,
    priority: Priority,
    now: number,
  ) {
    this.exchange = exchange;
    this.transport = transport;
    this.route = route;
    this.request = request;
    this.priority = priority;
    this.rank = rankOf(priority);
    this.arrivedAt = now;
  }

  get patient(): boolean {
    return this.whenBusy === 'delay' || this.route.maxWaitMs !== undefined;
  }
}

export interface Wait {
  readonly scope: Scope;
  gate: Gate<Ticket> | undefined;
  place: Place<Ticket> | undefined;
  cancelTimer: (() => void) | undefined;
}

export const SLOT = { process: 1, route: 2, cap: 4 } as const;
