// The options of one undici request. The app's own object is never changed.
import { type Headers, OWN_HEADERS } from './call.ts';

/** An agent passes the options on to a pool, and that to a client. This tells each what has been done before it. */
export const PASSED = Symbol('spillway.passed');

/** A pool or client has had the request, so nothing is left to do. */
export const LEASED = 'leased';

export interface Options {
  readonly origin?: string | URL | undefined;
  readonly method?: string;
  readonly upgrade?: unknown;
  body?: unknown;
  headers?: unknown;
  headersTimeout?: number | null;
  [PASSED]?: typeof LEASED | { readonly origin: Options['origin'] } | undefined;
}

export function marked(options: Options, mark: NonNullable<Options[typeof PASSED]>): Options {
  // Keys that are added after a spread make the copy, and undici's copies of it, several times slower.
  const copy: Options = { [PASSED]: mark, headers: undefined, ...options };
  copy[PASSED] = mark;
  return copy;
}

/** When undici itself follows a redirect to another host, that is a new call, and our headers are not meant for it. */
export function unmarkedIfRedirected(options: Options): Options {
  const mark = options?.[PASSED];
  if (typeof mark !== 'object' || mark.origin === options.origin) return options;
  return { ...options, [PASSED]: undefined, headers: mergeHeaders(options.headers, {}) };
}

/** A copy of anything else could lose what it inherits. Test runners have several `Object.prototype`s. */
export function isPlain(options: Options): boolean {
  const parent: unknown = Object.getPrototypeOf(options);
  return parent === Object.prototype || parent === null || Object.getPrototypeOf(parent) === null;
}

/** An app may reuse its options and headers as soon as `dispatch` has returned. */
export function snapshot(options: Options): Options {
  const { headers } = options;
  if (Array.isArray(headers)) return { ...options, headers: [...headers] };
  const isRecord = typeof headers === 'object' && headers !== null && !(Symbol.iterator in headers);
  return { ...options, headers: isRecord ? { ...headers } : headers };
}

/** fetch turns every body into a stream, but states the length of those that it has whole. */
export function mayNeverEnd({ body, headers }: Options): boolean {
  if (typeof body !== 'object' || body === null || !(Symbol.asyncIterator in body)) return false;
  return 'pipe' in body || (headers as Headers | undefined)?.['content-length'] === undefined;
}

/** undici takes headers as an object, a flat array or an iterable of pairs. */
export function mergeHeaders(headers: unknown, added: Headers): unknown {
  if (typeof headers !== 'object' || headers === null) return headers ?? added;
  const isKept = (name: unknown): boolean => !OWN_HEADERS.includes(String(name).toLowerCase());
  if (!(Symbol.iterator in headers)) {
    const merged: Record<string, unknown> = {};
    for (const name of Object.keys(headers)) if (isKept(name)) merged[name] = (headers as Headers)[name];
    return Object.assign(merged, added);
  }
  const given = [...(headers as Iterable<unknown>)];
  const flat = Array.isArray(given[0]) ? given.flat() : given;
  return [...flat.filter((_, index) => isKept(flat[index - (index % 2)])), ...Object.entries(added).flat()];
}
