import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import type { RequestFacts } from '../../base/request.ts';
import type { Ending, Handle, Progress } from '../../engine/transport.ts';
import { hasRoom } from '../body.ts';
import { grpcEnding, isGrpc } from './grpc.ts';
import type { Deliver } from '../listeners.ts';
import type { Closable } from '../request-context.ts';

export const EXCHANGE = Symbol('spillway.exchange');
/** Its exchange is null once that has ended. */
export type Stream = ServerHttp2Stream & { [EXCHANGE]?: Http2Exchange | null; _readableState?: { ended: boolean } };

/** One HTTP/2 stream, as admission sees it, whichever API the app uses on it. */
export class Http2Exchange implements RequestFacts, Closable {
  readonly method: string | undefined;
  readonly url: string | undefined;
  readonly headers: IncomingHttpHeaders;
  readonly stream: Stream;
  /** It moves at the client's pace from now on. */
  streaming = false;
  /** Known only for a unary call of grpc-js. */
  handler: 'unknown' | 'not-called' | 'called' = 'unknown';
  #ending: Ending | undefined = undefined;
  #permit: Handle | undefined = undefined;
  #held = false;
  #owned = false;
  #trailers: unknown[] | undefined = undefined;
  readonly #deliver: Deliver;
  readonly #flags: number;
  #rawHeaders: string[] | undefined;

  /** `deliver` runs the listeners of the `stream` event, whose arguments follow it. */
  constructor(deliver: Deliver, stream: Stream, headers: IncomingHttpHeaders, flags: number, rawHeaders: string[]) {
    this.#deliver = deliver;
    this.#flags = flags;
    this.#rawHeaders = rawHeaders;
    this.stream = stream;
    this.headers = headers;
    this.method = headers[':method'];
    this.url = headers[':path'];
  }

  get socket(): RequestFacts['socket'] {
    return this.stream.session?.socket ?? {};
  }

  get destroyed(): boolean {
    return this.stream.destroyed;
  }

  /** The stream's own flag is also set when the client resets it, and from the outset for HEAD. */
  get writableEnded(): boolean {
    return this.#ending !== undefined;
  }

  once(event: 'close', listener: () => void): void {
    this.stream.once(event, listener);
  }

  get progress(): Progress {
    const { stream } = this;
    if (this.#ending) return this.#ending;
    if (stream.closed || stream.destroyed) return this.handler === 'not-called' ? 'ignored' : 'gone';
    if (this.streaming || (stream.headersSent && isEventStream(stream.sentHeaders))) return 'streaming';
    // An unread body means that the app is busy. An empty buffer means that the client is slow.
    return stream._readableState?.ended || stream.readableLength > 0 ? 'working' : 'uploading';
  }

  /** A gRPC stream, or a client that expects 100 Continue, may send no more until it hears from the handler. */
  get awaitsBody(): boolean {
    const { stream, headers } = this;
    if (stream.endAfterHeaders || stream._readableState?.ended || !hasRoom(stream)) return false;
    return !isGrpc(headers) && headers.expect === undefined && this.method !== 'CONNECT';
  }

  /** While it waits, stands in for the listeners that the app has not had the chance to add. */
  hold(permit: Handle): void {
    this.#permit = permit;
    this.#held = true;
    this.stream.on('error', ignore).on('trailers', Http2Exchange.#keepTrailers).on('close', Http2Exchange.#leaveQueue);
  }

  /** `permit` is to be finished when the handler ends. */
  own(permit: Handle): void {
    this.#owned = true;
    this.#permit = permit;
  }

  start(): void {
    const { stream } = this;
    const rawHeaders = this.#rawHeaders;
    // The other two do no harm, and removing a listener costs as much as adding one.
    if (this.#held) stream.off('error', ignore);
    const trailers = this.#trailers;
    this.#rawHeaders = undefined;
    this.#deliver(stream, this.headers, this.#flags, rawHeaders);
    if (trailers) stream.emit('trailers', ...trailers);
  }

  /** The handler has done its work. Later calls do nothing. */
  end(ending: Ending): void {
    this.#ending ??= ending;
    // A stream outlives its answer by enough to survive a collection, and would drag all this along.
    const permit = this.#permit;
    this.stream[EXCHANGE] = null;
    this.#permit = undefined;
    // Until its handler returns, the engine is about to ask anyway, and takes the work for synchronous.
    if (this.#owned) permit?.finish(this.#ending);
  }

  /** The app has ended its answer. Only one that took work counts as throughput. */
  answered(): void {
    const sent = this.stream.sentHeaders as OutgoingHttpHeaders | undefined;
    const status = Number(sent?.[':status'] ?? 200);
    if (status >= 500 || status === 429) this.end('failure');
    else if (!isGrpc(this.headers)) this.end('success');
    // grpc-js answers a call whose deadline has passed, while the handler runs on.
    else if (this.handler !== 'called' || sent?.['grpc-status'] !== 4) this.end(grpcEnding(sent?.['grpc-status']));
  }

  static #keepTrailers(this: Stream, ...trailers: unknown[]): void {
    const exchange = this[EXCHANGE];
    if (exchange) exchange.#trailers = trailers;
  }

  static #leaveQueue(this: Stream): void {
    const exchange = this[EXCHANGE];
    if (exchange) exchange.#permit?.cancel();
  }
}

function ignore(): void {}

function isEventStream(sent: OutgoingHttpHeaders): boolean {
  return String(sent['content-type'] ?? sent['Content-Type']).startsWith('text/event-stream');
}
