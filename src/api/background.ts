import { onAbort } from '../base/abort.ts';
import { Job, type Jobs, MOST_WAITING_JOBS } from '../engine/jobs.ts';
import { backgroundScope } from '../platform/background-time.ts';
import { workContext } from '../platform/context.ts';
import { jobContext } from './context.ts';

export interface BackgroundOptions {
  /** Ends the wait, and is `current().signal` inside the work. */
  readonly signal?: AbortSignal | undefined;
}

/** Runs `work` once requests leave capacity to spare, on the event loop and at every seen resource. It is never refused. */
export type Background = <Result>(
  work: () => Result | PromiseLike<Result>,
  options?: BackgroundOptions,
) => Promise<Result>;

/** `jobs` gives the process's, making them if need be. */
export function createBackground(jobs: () => Jobs): Background {
  // A declaration, since the build drops the names of function expressions.
  async function background(work: () => unknown, options?: BackgroundOptions): Promise<unknown> {
    if (typeof work !== 'function') {
      throw new TypeError('background() takes a function to call, as in background(() => send(job)).');
    }
    const signal = options?.signal;
    if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
      throw new TypeError('The signal of background() must be an AbortSignal.');
    }
    signal?.throwIfAborted();
    // A job that waited for its own parts to be let in would hold its place while it did.
    if (workContext.getStore()?.job?.ended === false) return work();
    return schedule(jobs(), work, signal);
  }
  return background as Background;
}

function schedule(jobs: Jobs, work: () => unknown, signal: AbortSignal | undefined): Promise<unknown> {
  if (jobs.waiting.size >= MOST_WAITING_JOBS) {
    throw new RangeError(`${MOST_WAITING_JOBS} background jobs are waiting already. Await some before adding more.`);
  }
  return new Promise((resolve, reject) => {
    const scope = backgroundScope();
    const run = async (): Promise<unknown> => {
      ignoreAbort?.();
      try {
        return await work();
      } finally {
        jobs.finish(job);
      }
    };
    const job = new Job(() => scope.runInAsyncScope(() => resolve(workContext.run(jobContext(job, signal), run))));
    const ignoreAbort = signal && onAbort(signal, () => jobs.cancel(job) && reject(signal.reason));
    jobs.add(job);
  });
}
