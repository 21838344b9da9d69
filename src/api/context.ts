import { parsePriority, PRIORITIES, type Priority } from '../base/priority.ts';
import type { CallSlot } from '../engine/call-slot.ts';
import type { Job } from '../engine/jobs.ts';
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

/** The context of a request, or of none, with what code inside it has changed. */
class Derived implements WorkContext {
  readonly priority: Priority;
  readonly within: WorkContext['within'];
  readonly #outer: WorkContext;

  constructor(outer: WorkContext, priority: Priority, within = outer.within) {
    this.priority = priority;
    this.within = within;
    // A job that schedules itself would otherwise build an endless chain.
    this.#outer = outer instanceof Derived ? outer.#outer : outer;
  }

  get usage(): WorkContext['usage'] {
    return this.#outer.usage;
  }

  get deferral(): WorkContext['deferral'] {
    return this.#outer.deferral;
  }

  get job(): Job | undefined {
    return this.#outer.job;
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
  return new Derived(NO_REQUEST, priority);
}

/** A job outlives any request that began it, so it takes only the guards around it, which may be waiting for it. */
export function jobContext(job: Job, signal: AbortSignal | undefined, within: WorkContext['within']): WorkContext {
  return {
    priority: 'low',
    degraded: false,
    deadlineAt: Infinity,
    job,
    within,
    get signal(): AbortSignal {
      return signal ?? NO_REQUEST.signal;
    },
  };
}

/** Runs guarded work so that guards inside it know whose slot they may borrow. */
export function runWithin<Result>(slot: CallSlot, work: () => Result): Result {
  const outer = workContext.getStore() ?? NO_REQUEST;
  const within = [...(outer.within?.filter(({ running }) => running) ?? []), slot];
  return workContext.run(new Derived(outer, outer.priority, within), work);
}

export function current(): Current {
  return workContext.getStore() ?? NO_REQUEST;
}

/** Runs `task` so that the guards, batches and outgoing calls in it have this priority, across awaits. */
export function withPriority<Result>(priority: Priority, task: () => Result): Result {
  return workContext.run(new Derived(workContext.getStore() ?? NO_REQUEST, priorityFrom(priority)), task);
}

export function priorityFrom(value: unknown): Priority {
  const priority = parsePriority(value);
  if (!priority) throw new TypeError(`"${String(value)}" is not a priority. Use ${PRIORITIES.join(', ')}.`);
  return priority;
}
