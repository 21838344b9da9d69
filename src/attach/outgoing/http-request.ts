// Follows one node:http request. It is held back by delaying its socket, as a full agent does.
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isError } from '../../base/errors.ts';
import { isTimeout, outcomeOfClientError } from '../../outbound/outcome.ts';
import { workContext } from '../../platform/context.ts';
import { headersFor, refusalError } from './call.ts';
import { writeHeaders } from './http-head.ts';
import type { Passage } from './passage.ts';
import { Wait } from './wait.ts';

/** Null on a request that has been seen and is left alone. */
export const WATCH = Symbol('spillway.watch');

/** A ClientRequest, with the members that Node has long had but does not declare. */
export interface Request extends ClientRequest {
  [WATCH]?: Watch | null;
  agent?: { readonly options?: { readonly timeout?: number } };
  res: (IncomingMessage & { readonly upgrade: boolean }) | null;
  socketPath?: string;
  timeout?: number;
  onSocket(socket: Socket | undefined, error?: Error): void;
}

/** The request of follow-redirects, which axios uses. */
interface Redirectable {
  setTimeout?(timeoutMs: number, callback?: () => void): unknown;
  emit(event: 'timeout'): unknown;
}

interface Watch {
  readonly passage: Passage;
  readonly emit: Request['emit'];
  readonly destroy: Request['destroy'];
  timedOut: boolean;
  /** Set if the request has had to wait. */
  stopWaiting: (() => void) | undefined;
  whenClosed?: () => void;
}

/** Listeners would change what Node does with an unheard error or response, so this wraps the methods instead. */
export function watch(request: Request, passage: Passage): void {
  request[WATCH] = { passage, emit: request.emit, destroy: request.destroy, timedOut: false, stopWaiting: undefined };
  request.emit = emit;
  request.destroy = destroy;
}

/**
 * A pool's lease goes back just before Node frees or replaces the socket. The next request is then in the agent's own
 * queue in time to be given it, which is the only way that an agent without `keepAlive` reuses one.
 */
function emit(this: Request, event: string | symbol, value?: unknown): boolean {
  const watched = this[WATCH]!;
  const { passage } = watched;
  if (event === 'response') {
    const response = value as IncomingMessage;
    passage.answered(response.statusCode!, passage.call && response.headers['retry-after']);
  } else if (event === 'close') {
    watched.whenClosed?.();
    end(this, watched);
  } else if (event === 'socket' && !this.writableEnded) noteUpload(this, passage);
  else if (event === 'error') passage.failed(outcomeOfClientError(value));
  else if (event === 'upgrade') passage.upgraded();
  else if (event === 'timeout') watched.timedOut = true;
  // oxlint-disable-next-line prefer-rest-params
  return Reflect.apply(watched.emit, this, arguments) as boolean;
}

function destroy(this: Request, error?: Error): Request {
  const watched = this[WATCH]!;
  if (error && isTimeout(error)) watched.timedOut = true;
  end(this, watched);
  const result = watched.destroy.call(this, error);
  watched.stopWaiting?.();
  return result;
}

function end(request: Request, { passage, timedOut }: Watch): void {
  if (request.res?.complete && !request.res.upgrade) return passage.completed();
  // Node emits no error for a body that is cut short, and axios destroys a request before Node reports its socket's.
  const { socket } = request;
  if (timedOut || socket?.readableEnded) passage.failed(timedOut ? 'timeout' : 'failure');
  else passage.failed(socket?.errored ? outcomeOfClientError(socket.errored) : 'abandoned');
}

/** Apart from `emit`, where a closure would cost every event an allocation. */
function noteUpload(request: Request, passage: Passage): void {
  passage.uploads(() => !request.writableEnded);
  if (!passage.call) return;
  // Bytes that have not left yet are waiting for the host, and not for the app.
  passage.call.written = () =>
    request.writableEnded || request.writableLength > 0 ? undefined : request.socket?.bytesWritten;
}

/** Gives a request that need not wait its headers. False if it is refused instead. */
export function prepare(request: Request, { call }: Passage, socket: Socket | undefined): boolean {
  if (!call) return true;
  if (call.refusal) request.onSocket(socket, refusalError(call));
  else writeHeaders(request, headersFor(workContext.getStore()));
  return !call.refusal;
}

/** Calls `send` when the request's turn comes. `socket` is one that has been opened for it already. */
export function holdBack(request: Request, passage: Passage, send: () => void, socket: Socket | undefined): void {
  // Proxy agents build the head anew from the request's own headers, so they must be there too.
  if (passage.call) writeHeaders(request, headersFor(workContext.getStore()));
  const drop = (cause: unknown): void => void request.destroy(isError(cause) ? cause : undefined);
  socket?.on('error', drop).on('close', drop);
  const wait = new Wait(passage, request.agent ?? request, () => {
    socket?.off('error', drop).off('close', drop);
    try {
      if (prepare(request, passage, socket)) send();
    } catch (error) {
      passage.failed('abandoned');
      // Node would have thrown this from `request()`, which has long returned.
      request.onSocket(socket, error as Error);
    }
  });
  request[WATCH]!.stopWaiting = () => {
    // Node reports a destroyed request only when its socket comes.
    if (wait.cancel()) request.onSocket(socket);
  };
  if (passage.wouldBeUnderWay) {
    keepTimeout(request, wait);
    keepRedirectableTimeout(request, wait);
  }
  passage.whenDecided(() => wait.resume());
}

/** Node times the socket and not the request, and listeners of `timeout` expect there to be one. */
function keepTimeout(request: Request, wait: Wait): void {
  const expire = (): void => void request.once('socket', (socket) => socket.emit('timeout'));
  // An agent's timeout only ends the wait, since a library may mean to set a longer one on the socket.
  if (request.timeout === undefined) wait.limitTo(request.agent?.options?.timeout ?? 0);
  else wait.limitTo(request.timeout, expire);
  const { setTimeout } = request;
  request.setTimeout = function (this: Request, timeoutMs, callback) {
    const result = setTimeout.call(this, timeoutMs, callback);
    wait.limitTo(timeoutMs, expire);
    return result;
  };
}

/** follow-redirects starts its own timer with the socket. It names itself on the request once `request()` returns. */
function keepRedirectableTimeout(request: Request, wait: Wait): void {
  function set(value: Redirectable | undefined): void {
    Object.defineProperty(request, '_redirectable', { value, writable: true, enumerable: true });
    const setTimeout = value?.setTimeout;
    if (!value || !setTimeout) return;
    value.setTimeout = (timeoutMs, callback) => {
      wait.limitTo(timeoutMs, () => value.emit('timeout'));
      return setTimeout.call(value, timeoutMs, callback);
    };
  }
  Object.defineProperty(request, '_redirectable', { set, configurable: true });
}
