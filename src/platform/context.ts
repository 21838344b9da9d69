import type { Deferral } from '../engine/deferral.ts';
import type { CallContext } from '../outbound/call.ts';

/** What follows a request, or a `withPriority` block, across awaits. */
export interface WorkContext extends CallContext {
  readonly degraded: boolean;
  readonly deferral?: Deferral | undefined;
  /** On the monotonic clock; Infinity when there is none. */
  readonly deadlineAt: number;
  /** Made on first read, so leave it alone on paths that do not wait. */
  readonly signal: AbortSignal;
}

const { AsyncLocalStorage } = process.getBuiltinModule('node:async_hooks');

/** It costs throughput on Node 20 from its first `run`, so enter it only when something reads it. */
export const workContext = new AsyncLocalStorage<WorkContext>();
