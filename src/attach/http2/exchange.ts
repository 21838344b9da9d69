import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import type { RequestFacts } from '../../base/request.ts';
import type { Ending, Handle, Progress } from '../../engine/transport.ts';
import { bodyReceived, hasRoom } from '../body.ts';
import { grpcEnding, isGrpc } from './grpc.ts';
import { HeldStream } from './held-stream.ts';
import type { Deliver } from '../events.ts';
import { hasAllArrived } from '../node-internals.ts';
import type { Closable } from '../request-context.ts';

export const EXCHANGE = Symbol('spillway.exchange');
/** Its exchange is null once that has ended. */
export type Stream = ServerHttp2Stream & { [EXCHANGE]?: Http2Exchange | null };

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
  /** Set while it waits. */
  held: HeldStream | undefined = undefined;
  #ending: Ending | undefined = undefined;
  #permit: Handle | undefined = undefined;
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
    return this.#hasArrived || stream.readableLength > 0 ? 'working' : 'uploading';
  }

  get gaveUp(): boolean {
    return this.held?.gaveUp ?? false;
  }

  get #hasArrived(): boolean {
    return this.held ? this.held.whole : hasAllArrived(this.stream);
  }

  /** A gRPC stream, or a client that expects 100 Continue, may send no more until it hears from the handler. */
  received(): Promise<void> | undefined {
    const { stream, headers } = this;
    if (this.#hasArrived || !hasRoom(stream)) return undefined;
    if (isGrpc(headers) || headers.expect !== undefined || this.method === 'CONNECT') return undefined;
    return bodyReceived(stream);
  }

  hold(permit: Handle): void {
    this.held = new HeldStream(this.stream, permit);
  }

  /** `permit` is to be finished when the handler ends. */
  own(permit: Handle): void {
    this.#permit = permit;
  }

  start(): void {
    const held = this.held;
    this.held = undefined;
    if (held) held.start(() => this.#toListeners());
    else this.#toListeners();
  }

  /** The app will never see the stream. */
  discard(): void {
    if (this.held) this.held.discard();
    else this.stream.on('error', () => {});
    this.held = undefined;
  }

  #toListeners(): void {
    const rawHeaders = this.#rawHeaders;
    this.#rawHeaders = undefined;
    this.#deliver(this.stream, this.headers, this.#flags, rawHeaders);
  }

  /** The handler has done its work. Later calls do nothing. */
  end(ending: Ending): void {
    this.#ending ??= ending;
    // A stream outlives its answer by enough to survive a collection, and would drag all this along.
    const permit = this.#permit;
    this.stream[EXCHANGE] = null;
    this.#permit = undefined;
    // It has no permit until its handler returns: the engine is about to ask anyway, and takes the work for synchronous.
    permit?.finish(this.#ending);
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
}

function isEventStream(sent: OutgoingHttpHeaders): boolean {
  return String(sent['content-type'] ?? sent['Content-Type']).startsWith('text/event-stream');
}
