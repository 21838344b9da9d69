// A stream has no event for "the app has ended its answer": `finish` waits for a slow reader, and never comes
// once the client has left. So the methods that the app calls report it.
import type { Http2ServerResponse, OutgoingHttpHeaders } from 'node:http2';
import { EXCHANGE, type Stream } from './exchange.ts';
import { watchHeldStreams } from './held-stream.ts';

type Method = (this: Stream, ...args: unknown[]) => unknown;
type Methods = Record<'write' | 'end' | 'respond' | 'respondWithFile' | 'respondWithFD', Method>;

const inherited = (stream: Stream): Methods => Object.getPrototypeOf(stream) as Methods;

let streamClass: unknown;

/** False for a mock. Node does not export the class of a server's streams, so it is reached through the first. */
export function isWatched(stream: Stream | undefined): boolean {
  if (streamClass !== undefined) return stream?.constructor === streamClass;
  if (stream?.constructor?.name !== 'ServerHttp2Stream') return false;
  streamClass = stream.constructor;
  watchAnswers(inherited(stream));
  watchHeldStreams(inherited(stream), (watched: Stream) => watched[EXCHANGE]?.held);
  return true;
}

function watchAnswers(prototype: Methods): void {
  const original = { write: prototype.write, end: prototype.end };
  prototype.write = function write(...args) {
    const exchange = this[EXCHANGE];
    if (exchange) exchange.streaming = true;
    return original.write.apply(this, args);
  };
  prototype.end = function end(...args) {
    const isNodeClosing = this.closed && !this.writableEnded;
    const result = original.end.apply(this, args);
    if (!isNodeClosing) this[EXCHANGE]?.answered();
    return result;
  };
}

let watchingResponses = false;

/** Once the client has left, the compatibility API keeps the app's `end` from the stream. */
export function watchLateResponses(): void {
  if (watchingResponses) return;
  watchingResponses = true;
  const { prototype } = process.getBuiltinModule('node:http2').Http2ServerResponse;
  const original = prototype.end;
  prototype.end = function end(this: Http2ServerResponse, ...args: unknown[]) {
    const stream = this.stream as Stream | undefined;
    if (stream?.closed) stream[EXCHANGE]?.end('ignored');
    return Reflect.apply(original, this, args) as Http2ServerResponse;
  };
}

/** Adds flat name and value pairs to the app's response, unless it sets them itself. */
export function addHeaders(stream: Stream, pairs: readonly string[]): void {
  const methods = stream as unknown as Methods;
  for (const name of ['respond', 'respondWithFile', 'respondWithFD'] as const) {
    const at = name === 'respond' ? 0 : 1;
    methods[name] = function (...args) {
      const given = args[at];
      if (Array.isArray(given)) args[at] = [...given, ...pairs];
      else if (given === undefined || (typeof given === 'object' && given !== null))
        args[at] = headerObject(pairs, given);
      return inherited(this)[name].apply(this, args);
    };
  }
}

export function headerObject(pairs: readonly string[], winners?: object): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  for (let at = 0; at < pairs.length; at += 2) headers[pairs[at]!.toLowerCase()] = pairs[at + 1];
  return Object.assign(headers, winners);
}
