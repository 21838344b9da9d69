/** Most important first. `exempt` work is never queued, refused or counted against a limit. */
export const PRIORITIES = ['exempt', 'critical', 'high', 'normal', 'low'] as const;
export type Priority = (typeof PRIORITIES)[number];

export const CRITICAL_RANK = PRIORITIES.indexOf('critical');

export const PRIORITY_HEADER = 'spillway-priority';

/** A priority's place in PRIORITIES: lower goes first. */
export function rankOf(priority: Priority): number {
  return priority === 'normal' ? 3 : PRIORITIES.indexOf(priority);
}

/** The priority that a person means by `text`, in any case, or undefined. */
export function parsePriority(text: unknown): Priority | undefined {
  if (typeof text !== 'string') return undefined;
  const name = text.trim().toLowerCase();
  return PRIORITIES.find((priority) => priority === name);
}
