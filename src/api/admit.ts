import type { Priority } from '../base/priority.ts';
import { ShedError } from '../base/refusal.ts';
import { callerNamed } from '../engine/classification.ts';
import { foregroundClock } from '../platform/clock.ts';
import { workContext } from '../platform/context.ts';
import { priorityFrom } from './context.ts';

export interface AdmitOptions {
  /** The default is `normal`. */
  readonly priority?: Priority | undefined;
  /** Who shares capacity fairly with whom, in place of the policy's `caller`. */
  readonly caller?: string | number | undefined;
}

/**
 * Names the class of the current request, on a route with `priority: deferred`. Resolves once the request may go on,
 * and rejects with a ShedError if it is refused. Anywhere else it resolves at once.
 */
export function admit(options: AdmitOptions = {}): Promise<void> {
  return new Promise((resolve, reject) => {
    if (typeof options !== 'object' || options === null) {
      throw new TypeError("admit() takes an object, as in admit({ priority: 'high' }).");
    }
    const priority = priorityFrom(options.priority ?? 'normal');
    const deferral = workContext.getStore()?.deferral;
    if (!deferral) return resolve();
    const caller = (options.caller ?? undefined) === undefined ? undefined : callerNamed(options.caller!);
    deferral.admit(priority, caller, foregroundClock.now(), (refusal) =>
      refusal ? reject(new ShedError('The request', refusal)) : resolve(),
    );
  });
}
