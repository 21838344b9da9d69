import { onAbort } from '../base/abort.ts';
import { Job, type Jobs, MOST_WAITING_JOBS } from '../engine/jobs.ts';
import { backgroundScope } from '../platform/background-time.ts';
import { workContext } from '../platform/context.ts';
import { jobContext } from './context.ts';
import { readOptions } from './options.ts';

export interface BackgroundOptions {
  /** Ends the wait, and is `current().signal` inside the work. */
  readonly signal?: AbortSignal | undefined;
}

/** Runs `work` once requests leave capacity to spare, on the event loop and at every seen resource. It is never refused. */
export type Background = <Result>(
  work: () => Result | PromiseLike<Result>,
  options?: BackgroundOptions,
) => Promise<Result>;

const OPTIONS = {
  signal(value: unknown): AbortSignal | undefined {
    if (value === null || typeof (value as AbortSignal).throwIfAborted === 'function')
      return (value ?? undefined) as AbortSignal | undefined;
    throw new TypeError('It must be an AbortSignal.');
  },
};

/** `jobs` gives the process's, making them if need be. */
export function createBackground(jobs: () => Jobs): Background {
  // A declaration, since the build drops the names of function expressions.
  async function background(work: () => unknown, options?: BackgroundOptions): Promise<unknown> {
    if (typeof work !== 'function') {
      throw new TypeError('background() takes a function to call, as in background(() => send(job)).');
    }
    const signal = options === undefined ? undefined : signalIn(options);
    signal?.throwIfAborted();
    return schedule(jobs(), work, signal);
  }
  return background as Background;
}

function signalIn(options: BackgroundOptions): AbortSignal | undefined {
  if (typeof options !== 'object' || options === null || 'aborted' in options) {
    throw new TypeError('background() takes its options as an object, as in background(work, { signal }).');
  }
  return readOptions('background()', options, OPTIONS).signal;
}

function schedule(jobs: Jobs, work: () => unknown, signal: AbortSignal | undefined): unknown {
  const outer = workContext.getStore();
  const parent = outer?.job?.ended === false ? outer.job : undefined;
  // Requests may be waiting for the connection that it holds.
  if (parent && parent.held > 0) return work();
  if (jobs.waiting >= MOST_WAITING_JOBS) {
    throw new RangeError(`${MOST_WAITING_JOBS} background jobs are waiting already. Await some before adding more.`);
  }
  const within = outer?.within;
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
    const job = new Job(() =>
      scope.runInAsyncScope(() => resolve(workContext.run(jobContext(job, signal, within), run))),
    );
    const ignoreAbort = signal && onAbort(signal, () => jobs.cancel(job) && reject(signal.reason));
    jobs.add(job, parent);
  });
}
