// What `spillway push` cannot know of the instances, and so tells the operator.
import { isOpenToPushes, LOCAL_KEYS, redirectOrigin } from '../config/pushed.ts';
import { DEFAULT_FOLLOW } from '../policy/defaults.ts';
import type { PolicyFile } from './policy-file.ts';

/** `name` is what the file or the command line gave, if either did. */
export function audienceNotes(name: string | false | undefined): string[] {
  if (name !== undefined) return [];
  return [`No "follow" name was given, so only instances whose own policy has "follow: ${DEFAULT_FOLLOW}" take this.`];
}

export function contentNotes({ policy, variables }: PolicyFile): string[] {
  const guarded = variables.filter((use) => !isOpenToPushes(use) && !LOCAL_KEYS.includes(use.keys[0] ?? ''));
  const names = [...new Set(guarded.map(({ name }) => name))].join(', ');
  const notes = [];
  if (names) notes.push(`An instance refuses this unless its own policy uses ${names} at the same keys.`);
  if (policy.routes.some(redirectOrigin)) {
    notes.push('An instance refuses this unless its own policy redirects to the same origins.');
  }
  if (policy.admin) notes.push('Each instance keeps the "admin" of its own policy.');
  return notes;
}
