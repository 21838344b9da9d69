/**
 * A copy that shares no memory with `text`. V8 makes a substring point into its parent,
 * so keeping a piece of a 16 KB header would keep all of it.
 */
export function detach(text: string): string {
  return text.length < 13 ? text : [text.slice(0, 1), text.slice(1)].join('');
}
