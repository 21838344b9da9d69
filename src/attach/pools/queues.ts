// What an adapter needs of the agent. No method here throws.
import type { Reporter } from '../../base/reporter.ts';

/** One slot of a resource, held or waited for. */
export interface Lease {
  readonly waiting: boolean;
  /** Only while `waiting`. `task` runs once, in the async context of `acquire`, unless the lease is released first. */
  whenGranted(task: () => void): void;
  /** Gives the slot back, or leaves the queue. Only the first call counts. */
  release(ending: 'success' | 'failure' | 'ignored'): void;
}

/** The queue that the agent keeps in front of one pool or host. Nothing is ever refused there. */
export interface ResourceQueue {
  /** The most that the library hands out at once, or Infinity. Set it again if the app changes it. */
  size: number;
  readonly waiting: number;
  /** Whether this acquisition may be left to the library, with no lease. Asking is optional. */
  pass(): boolean;
  /** Takes a slot, or a place in the queue, for the request in whose async context it is called. */
  acquire(): Lease;
  /** Grants every waiter now, in order, and every later `acquire` at once. Call it before the library's own `end`. */
  close(): void;
}

export interface ResourceQueues {
  readonly reporter: Reporter;
  /** False before the first server or guard, while the mode is `off`, and after `stop()`. Adapters then only pass calls on. */
  readonly active: boolean;
  /** `name` is shown to operators, so it holds no credential. Keep the result with the pool: it needs no disposal. */
  open(name: string, kind: 'pool' | 'host', size: number): ResourceQueue;
}
