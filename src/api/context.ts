import { parsePriority, PRIORITIES, type Priority } from '../base/priority.ts';
import { type WorkContext, workContext } from '../platform/context.ts';

/** What code can learn of the request, or the `withPriority` block, that it runs in. */
export interface Current {
  readonly priority: Priority;
  /** The service is busy, and the route's `whenBusy` is `degrade`: do less. */
  readonly degraded: boolean;
  /** Aborts when the client leaves or its deadline passes. */
  readonly signal: AbortSignal;
}

const NO_REQUEST: WorkContext = Object.freeze({
  priority: 'normal',
  degraded: false,
  deadlineAt: Infinity,
  // A new one each time, or listeners that nobody removes would pile up on it.
  get signal(): AbortSignal {
    return new AbortController().signal;
  },
});

class Reprioritized implements WorkContext {
  readonly priority: Priority;
  readonly #outer: WorkContext;

  constructor(priority: Priority, outer: WorkContext) {
    this.priority = priority;
    // A job that schedules itself would otherwise build an endless chain.
    this.#outer = outer instanceof Reprioritized ? outer.#outer : outer;
  }

  get degraded(): boolean {
    return this.#outer.degraded;
  }

  get deadlineAt(): number {
    return this.#outer.deadlineAt;
  }

  get signal(): AbortSignal {
    return this.#outer.signal;
  }
}

/** For work that belongs to no one request: it has a class, and no deadline or signal. */
export function detachedContext(priority: Priority): WorkContext {
  return new Reprioritized(priority, NO_REQUEST);
}

export function current(): Current {
  return workContext.getStore() ?? NO_REQUEST;
}

/** Runs `task` so that the guards, batches and outgoing calls in it have this priority, across awaits. */
export function withPriority<Result>(priority: Priority, task: () => Result): Result {
  const parsed = parsePriority(priority);
  if (!parsed) throw new TypeError(`"${String(priority)}" is not a priority. Use ${PRIORITIES.join(', ')}.`);
  return workContext.run(new Reprioritized(parsed, workContext.getStore() ?? NO_REQUEST), task);
}
