import { onAbort } from '../base/abort.ts';
import { ShedError } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import type { Call } from '../outbound/call.ts';
import { answerIn, isTimeout } from '../outbound/outcome.ts';
import type { Protection } from '../outbound/protection.ts';
import { workContext } from '../platform/context.ts';
import { runWithin } from './context.ts';
import type { GuardOptions } from './guard-options.ts';
import type { Outbound } from './outbound.ts';

/**
 * Runs `work` under an adaptive concurrency limit of this name, with the priority and deadline of the current request.
 * Rejects with a ShedError if it is refused, in which case `work` was never called.
 */
export type Guard = <Result, Fallback = never>(
  name: string,
  work: () => Result | PromiseLike<Result>,
  options?: GuardOptions<Fallback>,
) => Promise<Result | Fallback>;

type Options = GuardOptions<unknown> | undefined;

/** `outbound` gives the process's, making it if need be. */
export function createGuard(outbound: () => Outbound): Guard {
  // A declaration, since the build drops the names of function expressions.
  function guard(name: string, work: () => unknown, options?: GuardOptions<unknown>): Promise<unknown> {
    try {
      if (typeof work !== 'function') {
        throw new TypeError("guard() takes a name and a function to call, as in guard('db', () => query()).");
      }
      const protection = outbound().guard(name, options);
      options?.signal?.throwIfAborted();
      if (protection.engine.policy.mode === 'off') return Promise.resolve(work());
      const call = protection.begin(workContext.getStore(), options?.fallback !== undefined);
      call.signal = options?.signal;
      return call.waiting ? runLater(protection, call, work, options) : run(protection, call, work, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }
  return guard as Guard;
}

function runLater(protection: Protection, call: Call, work: () => unknown, options: Options): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const signal = options?.signal;
    const ignoreAbort =
      signal &&
      onAbort(signal, () => {
        call.finish('abandoned');
        reject(signal.reason);
      });
    call.whenDecided(() => {
      ignoreAbort?.();
      resolve(run(protection, call, work, options));
    });
  });
}

/** Never throws. */
function run(protection: Protection, call: Call, work: () => unknown, options: Options): Promise<unknown> {
  if (call.refusal) return refuse(call.error(), options);
  let result: Promise<unknown>;
  try {
    result = Promise.resolve(call.slot!.mayBlockNested ? runWithin(call.slot!, work) : work());
  } catch (error) {
    result = Promise.reject(error);
  }
  // Reading the app's value, or asking its `isFailure`, may throw. The caller must still get what its work gave.
  const { reporter } = protection.dependencies;
  return result.then(
    (value) => {
      const { breaker, throttle } = protection.settings;
      if ((breaker || throttle) && typeof value === 'object')
        guarded(reporter, 'guard', () => finishIfAnswered(call, value));
      call.finish('success');
      return value;
    },
    (error: unknown) => {
      guarded(reporter, 'guard', () => finishThrown(call, error, options?.isFailure));
      call.finish('failure');
      throw error;
    },
  );
}

async function refuse(error: ShedError, options: Options): Promise<unknown> {
  if (!options?.fallback) throw error;
  return options.fallback(error);
}

function finishIfAnswered(call: Call, value: unknown): void {
  const answer = answerIn(value);
  if (answer) call.answered(answer.status, answer.retryAfter);
}

function finishThrown(call: Call, error: unknown, isFailure: GuardOptions['isFailure']): void {
  const { name, cause } = (error ?? {}) as Partial<Error>;
  // A refusal further in, or the caller's own abort, says nothing of the dependency.
  if (error instanceof ShedError || cause instanceof ShedError) return call.finish('abandoned');
  if (name === 'AbortError' && !isTimeout(error)) return call.finish('abandoned');
  const failed = isFailure?.(error);
  if (isFailure && !failed) return call.finish('success');
  const answer = answerIn(error);
  if (answer && (!failed || answer.status === 429 || answer.status === 503)) {
    call.answered(answer.status, answer.retryAfter);
  }
}
