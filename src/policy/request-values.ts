// The values of a request that can key a limit or name a caller, read as the app's own parsers would read them.
import { detach } from '../base/detach.ts';
import type { RequestFacts } from '../base/request.ts';
import { headerText } from './text.ts';

/** Where a value is in a request. If several places are given, the first that has a value counts. */
export interface ValueSource {
  readonly header?: string | undefined;
  readonly cookie?: string | undefined;
  readonly query?: string | undefined;
}

/** Nothing if the value is missing or empty. */
export function valueAt({ header, cookie, query }: ValueSource, request: RequestFacts): string | undefined {
  return (
    (header !== undefined && headerText(request.headers[header])) ||
    (cookie !== undefined && cookieValue(request.headers.cookie, cookie)) ||
    (query !== undefined && queryValue(request.url ?? '', query)) ||
    undefined
  );
}

/** The first cookie of that name. Quotes and escapes are undone, or each spelling would be a new caller. */
function cookieValue(header: string | string[] | undefined, name: string): string | undefined {
  const text = Array.isArray(header) ? header.join('; ') : (header ?? '');
  for (let at = text.indexOf(name); at >= 0;) {
    const semicolon = text.indexOf(';', at);
    const end = semicolon < 0 ? text.length : semicolon;
    const rest = startsPair(text, at) ? text.slice(at + name.length, end).trim() : '';
    if (rest.startsWith('=')) return detach(unescaped(unquoted(rest.slice(1).trimStart())));
    at = text.indexOf(name, end);
  }
  return undefined;
}

function startsPair(text: string, at: number): boolean {
  while (text[at - 1] === ' ' || text[at - 1] === '\t') at--;
  return at === 0 || text[at - 1] === ';';
}

function unquoted(value: string): string {
  return value.length > 1 && value.startsWith('"') && value.endsWith('"') ? value.slice(1, -1) : value;
}

function unescaped(value: string): string {
  try {
    return value.includes('%') ? decodeURIComponent(value) : value;
  } catch {
    return value;
  }
}

/** Frameworks differ on which of two values wins, so a parameter that has several counts as missing. */
function queryValue(target: string, name: string): string | undefined {
  const start = target.indexOf('?');
  if (start < 0) return undefined;
  const fragment = target.indexOf('#', start);
  const [first, ...others] = new URLSearchParams(target.slice(start, fragment < 0 ? undefined : fragment)).getAll(name);
  return first !== undefined && others.every((other) => other === first) ? detach(first) : undefined;
}
