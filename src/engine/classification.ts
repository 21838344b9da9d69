import { parsePriority, PRIORITIES, type Priority } from '../base/priority.ts';
import type { Reporter } from '../base/reporter.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Identity } from '../policy/identity.ts';
import type { Resolution } from '../policy/router.ts';

export interface Classification {
  readonly priority?: Priority | undefined;
  /** Who shares capacity fairly with whom, and a quota that is `per: caller`, in place of the policy's `caller`. */
  readonly caller?: string | undefined;
  /** This request's rate under some of the policy's limits, by their names: `{ api: '5000/h' }`, or `unlimited`. */
  readonly quotas?: Readonly<Record<string, string | undefined>> | undefined;
}

export type Classifier = (request: RequestFacts) => Classification | undefined | null | void;

const LONGEST_CALLER = 256;

/** The key of a caller that the app's code has named. It cannot pose as an address or a header's value. */
export function callerNamed(name: string | number): string {
  return `@${name}`.slice(0, LONGEST_CALLER);
}

/** The class of a request that no code has tagged. The operator's rule outranks a peer's header. */
export function priorityOf(request: RequestFacts, resolution: Resolution, identity: Identity): Priority {
  return resolution.priority ?? identity.priority(request) ?? 'normal';
}

/** The first answer that any of the app's classifiers gives. One that throws or answers nonsense is passed over. */
export function classifyWith(
  classifiers: readonly Classifier[],
  request: RequestFacts,
  reporter: Reporter,
): Classification | undefined {
  for (const classifier of classifiers) {
    try {
      const answer = classifier(request);
      if (!answer) continue;
      if (typeof (answer as PromiseLike<void>).then === 'function') {
        (answer as PromiseLike<void>).then(undefined, () => {});
        throw new TypeError('A classify callback runs before admission, so it must not be async.');
      }
      const priority = answer.priority === 'normal' ? 'normal' : parsePriority(answer.priority);
      if (typeof answer !== 'object' || (answer.priority !== undefined && !priority)) {
        throw new TypeError(`A classify callback must return { priority }, with one of ${PRIORITIES.join(', ')}.`);
      }
      const { caller, quotas } = answer;
      // Or everyone whom the app could not name would share one quota.
      if (caller !== undefined && caller !== null && caller !== '')
        return { priority, caller: callerNamed(caller), quotas };
      if (quotas) return { priority, quotas };
      if (priority) return priority === answer.priority ? answer : { priority };
    } catch (error) {
      reporter.fault('classify', error);
    }
  }
  return undefined;
}
