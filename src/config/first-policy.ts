import { assertReachable } from '../cluster/worker.ts';
import type { PolicyInput } from '../policy/policy.ts';
import { type LoadedPolicy, loadPolicy } from './load.ts';
import { PolicyError } from './policy-error.ts';

/** Loads the policy that an agent starts with. It also throws a PolicyError if workers could not keep to it together. */
export function loadFirstPolicy(source: string | PolicyInput | undefined): LoadedPolicy {
  const loaded = loadPolicy(source);
  const { mode, limits, admin, targets } = loaded.policy;
  const isForAll = limits.some(({ shared }) => !shared) || admin !== undefined || 'share' in (targets.cpu ?? {});
  try {
    if (isForAll && mode !== 'off') assertReachable();
  } catch (error) {
    const message =
      `The workers need a folder for the socket over which they share it: ${(error as Error).message}. ` +
      'Set TMPDIR to a folder that they can write to.';
    throw new PolicyError(loaded.file ?? 'policy', [{ message }]);
  }
  return loaded;
}
