import type { Priority } from '../base/priority.ts';
import { ShedError } from '../base/refusal.ts';
import { callerNamed } from '../engine/classification.ts';
import { foregroundClock } from '../platform/clock.ts';
import { workContext } from '../platform/context.ts';
import { priorityFrom } from './context.ts';
import { readOptions } from './options.ts';

export interface AdmitOptions {
  /** The default is `normal`. */
  readonly priority?: Priority | undefined;
  /** Who shares capacity fairly with whom, in place of the policy's `caller`. */
  readonly caller?: string | number | undefined;
}

/** A lookup that found nothing often gives null. */
const OPTIONS = {
  priority: (value: unknown): Priority => priorityFrom(value ?? 'normal'),
  caller(value: unknown): string | undefined {
    const name = String(value ?? '');
    // Every user would be one caller.
    if (name.startsWith('[object ')) throw new TypeError('It must be a name or an id, and not a whole object.');
    return name === '' ? undefined : callerNamed(name);
  },
};

/**
 * Names the class of the current request, on a route with `priority: deferred`. Resolves once the request may go on,
 * and rejects with a ShedError if it is refused. Anywhere else it resolves at once.
 */
export function admit(options: AdmitOptions = {}): Promise<void> {
  return new Promise((resolve, reject) => {
    if (typeof options !== 'object' || options === null) {
      throw new TypeError("admit() takes an object, as in admit({ priority: 'high' }).");
    }
    const { priority = 'normal', caller } = readOptions('admit()', options, OPTIONS);
    const deferral = workContext.getStore()?.deferral;
    if (!deferral) return resolve();
    deferral.admit(priority, caller, foregroundClock.now(), (refusal) =>
      refusal ? reject(new ShedError('The request', refusal)) : resolve(),
    );
  });
}
