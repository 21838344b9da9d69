// Puts one undici request, from `fetch` or from undici's own API, through its host's protection.
import type { Call } from '../../outbound/call.ts';
import { outcomeOfClientError } from '../../outbound/outcome.ts';
import { workContext } from '../../platform/context.ts';
import { headersFor, refusalError, type Headers, type OutgoingDependencies } from './call.ts';
import { failHandler, ObservedHandler, offerAbort, type Handler } from './handler.ts';

const ADMITTED = Symbol('spillway.admitted');

interface Options {
  readonly origin?: string | URL | undefined;
  readonly method?: string;
  readonly headers?: unknown;
  readonly body?: unknown;
  /** An agent passes the options on to a pool, and that to a client. Only the first of them admits. */
  readonly [ADMITTED]?: { readonly origin: Options['origin']; readonly added: Headers };
}

export interface Dispatcher {
  dispatch(this: Dispatcher, options: Options, handler: Handler): boolean;
}

export function outgoingDispatch(
  original: Dispatcher['dispatch'],
  { hosts, reporter }: OutgoingDependencies,
): Dispatcher['dispatch'] {
  return function dispatch(options, handler) {
    let call: Call | undefined;
    try {
      const admitted = options?.[ADMITTED];
      if (admitted) {
        // undici itself has followed a redirect to another host, for which our headers are not meant.
        if (admitted.origin !== options.origin) {
          options = { ...options, headers: mergeHeaders(options.headers, admitted.added, {}) };
        }
      } else if (isRequest(options, handler)) {
        call = hosts()
          .findOrigin(String(options.origin ?? ownOrigin(this)))
          ?.begin(workContext.getStore());
      }
    } catch (error) {
      reporter.fault('outgoing-undici', error);
    }
    return call ? follow(call, original.bind(this), options, handler) : original.call(this, options, handler);
  };
}

/** Bad arguments are left for undici to refuse. */
function isRequest(options: Options, handler: Handler): boolean {
  if (typeof options !== 'object' || options === null || options.method === 'CONNECT') return false;
  return typeof (handler?.onError ?? handler?.onResponseError) === 'function';
}

let origins: WeakMap<Dispatcher, string | undefined> | undefined;

/** A Client or Pool has its origin under a private symbol, and its requests need not repeat it. */
function ownOrigin(dispatcher: Dispatcher): string | undefined {
  origins ??= new WeakMap();
  if (!origins.has(dispatcher)) {
    const key = Object.getOwnPropertySymbols(dispatcher).find((symbol) => symbol.description === 'url');
    origins.set(dispatcher, key && (Reflect.get(dispatcher, key) as URL | undefined)?.origin);
  }
  return origins.get(dispatcher);
}

function follow(
  call: Call,
  send: (options: Options, handler: Handler) => boolean,
  options: Options,
  handler: Handler,
): boolean {
  const context = workContext.getStore();
  const start = (): boolean => {
    if (call.refusal) return failHandler(handler, refusalError(call));
    try {
      const added = headersFor(context);
      // Not every version of undici says when a body has been sent.
      if (mayNeverEnd(options)) call.uploading = () => true;
      // Keys that are added after a spread make the copy, and undici's copies of it, several times slower.
      const admitted = { [ADMITTED]: { origin: options.origin, added }, headers: undefined as unknown, ...options };
      admitted.headers = mergeHeaders(options.headers, added, added);
      return send(admitted, new ObservedHandler(handler, call));
    } catch (error) {
      call.finish('abandoned');
      return failHandler(handler, error);
    }
  };
  if (!call.waiting) return start();

  call.whenDecided(start);
  offerAbort(handler, (reason) => {
    if (!call.waiting) return;
    call.finish(outcomeOfClientError(reason));
    failHandler(handler, reason);
  });
  return true;
}

/** fetch turns every body into a stream, but states the length of those that it has whole. */
function mayNeverEnd({ body, headers }: Options): boolean {
  if (typeof body !== 'object' || body === null || !(Symbol.asyncIterator in body)) return false;
  return 'pipe' in body || (headers as Headers | undefined)?.['content-length'] === undefined;
}

/** undici takes headers as an object, a flat array or an iterable of pairs. The app's own are not changed. */
function mergeHeaders(headers: unknown, without: Headers, added: Headers): unknown {
  if (typeof headers !== 'object' || headers === null) return headers ?? added;
  const isKept = (name: unknown): boolean => !Object.hasOwn(without, String(name).toLowerCase());
  if (!(Symbol.iterator in headers)) {
    const merged: Record<string, unknown> = {};
    for (const name of Object.keys(headers)) if (isKept(name)) merged[name] = (headers as Headers)[name];
    return Object.assign(merged, added);
  }
  const given = [...(headers as Iterable<unknown>)];
  const flat = Array.isArray(given[0]) ? given.flat() : given;
  return [...flat.filter((_, index) => isKept(flat[index - (index % 2)])), ...Object.entries(added).flat()];
}
