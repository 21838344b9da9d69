// Keeps the requests of one HTTP/1 connection in their order: each is admitted only once the one before it has been
// started or refused.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import type { Requests } from '../engine/requests.ts';
import type { Handle, Transport } from '../engine/transport.ts';
import { backgroundClock } from '../platform/clock.ts';
import { setImmediate } from '../platform/timers.ts';
import { gateEvent } from './events.ts';
import { clientErrorHandler, noticeReading, serverOf } from './node-internals.ts';
import { defineMethod } from './replace-method.ts';
import { dropWaiters, gaveUp, type Waiter, WaitingConnection } from './waiting-connection.ts';

/** With so many requests in line, the rest stay in the kernel, where TCP slows the sender. */
const READ_AHEAD_REQUESTS = 64;
/** How long the app's `destroy` waits for the answers to requests that it knew nothing of. */
const DESTROY_GRACE_MS = 10_000;

const { AsyncResource } = process.getBuiltinModule('node:async_hooks');
/** It removes itself from a socket before it emits `clientError`, so it is taken earlier. */
let onClientError: ReturnType<typeof clientErrorHandler>;

/** What the app and the agent have done to a connection while its requests wait. */
interface Line {
  readonly connection: WaitingConnection<InLine>;
  readonly socket: Socket;
  closing: 'end' | 'destroy' | undefined;
  reading: 'on' | 'stopping' | 'off';
}

class InLine implements Waiter {
  link: Waiter['link'] = undefined;
  readonly arrivedAt = backgroundClock.now();
  readonly line: Line;
  readonly request: IncomingMessage;
  /** An upgrade has none. */
  readonly response: ServerResponse | undefined;
  permit: Handle | undefined = undefined;
  /** Set until its turn to be admitted. */
  admit: (() => void) | undefined = undefined;

  constructor(line: Line, request: IncomingMessage, response: ServerResponse | undefined) {
    this.line = line;
    this.request = request;
    this.response = response;
    line.connection.add(this);
  }

  drop(): void {
    this.permit?.cancel();
  }

  postponeClose(how: 'end' | 'destroy', close: () => void): boolean {
    const { line } = this;
    // A `destroy` that follows an `end` says that the app's own grace period is over.
    if (line.closing) return line.closing === how || how === 'end';
    if (this.response?.socket) closeAfterAnswers(line, how, close);
    else if (how === 'destroy') line.connection.hold('destroy', close);
    else return false;
    line.closing = how;
    return true;
  }
}

/** A graceful shutdown closes each connection on which the app sees no request. This one has some to come. */
function closeAfterAnswers({ connection, socket }: Line, how: 'end' | 'destroy', close: () => void): void {
  const last = connection.all().findLast(({ response }) => response)!.response!;
  last.shouldKeepAlive = false;
  last.once('finish', close);
  if (how === 'destroy') socket.once('close', backgroundClock.after(DESTROY_GRACE_MS, close));
}

const firstOn = ({ socket }: IncomingMessage): InLine | undefined => WaitingConnection.of<InLine>(socket)?.first;

/** `transport` must call `leaveLine` as it starts or refuses the request. */
export function admitInOrder<Exchange>(
  requests: Requests,
  request: IncomingMessage,
  response: ServerResponse | undefined,
  exchange: Exchange,
  transport: Transport<Exchange>,
): void {
  const ahead = firstOn(request);
  if (ahead) return follow(ahead.line, request, response, () => requests.admit(request, exchange, transport));
  const permit = requests.admit(request, exchange, transport);
  const { socket } = request;
  // A request that the app has made up may have no real socket.
  if (!permit?.waiting || socket?.destroyed !== false) return;
  onClientError ??= clientErrorHandler(socket);
  const line: Line = { connection: new WaitingConnection(socket), socket, closing: undefined, reading: 'on' };
  new InLine(line, request, response).permit = permit;
}

function follow(
  line: Line,
  request: IncomingMessage,
  response: ServerResponse | undefined,
  admit: () => Handle | undefined,
): void {
  // Had the connection been closed when the app asked, this would not have been read.
  if (line.closing) return stopReading(line);
  const waiter = new InLine(line, request, response);
  const scope = new AsyncResource('spillway');
  waiter.admit = () => {
    if (line.connection.first === waiter) waiter.permit = scope.runInAsyncScope(admit);
  };
  if (line.connection.waiters.size >= READ_AHEAD_REQUESTS) stopReading(line);
}

/** The parser resumes the socket after each request, so it is paused once the parser has finished. */
function stopReading(line: Line): void {
  if (line.reading === 'stopping') return;
  line.reading = 'stopping';
  setImmediate(() => {
    // After an upgrade, the socket's flow is the app's to set.
    line.reading = line.connection.waiters.last?.item.response ? 'off' : 'on';
    if (line.reading === 'off') line.socket.pause();
  });
}

/** Lets the next request on the connection be admitted, once this one's handler has returned. */
export function leaveLine(request: IncomingMessage): void {
  const waiter = firstOn(request);
  if (waiter?.request !== request) return;
  const { connection, socket, reading } = waiter.line;
  connection.remove(waiter);
  if (request.readableLength > 0) noticeReading(request);
  const next = connection.first;
  if (next) process.nextTick(next.admit!);
  else if (reading === 'off') socket.resume();
}

/** The time that a request has spent behind earlier ones. */
export function waitedInLineMs(request: IncomingMessage): number {
  const waiter = firstOn(request);
  return waiter ? backgroundClock.now() - waiter.arrivedAt : 0;
}

export function clientGaveUp(request: IncomingMessage): boolean {
  const waiter = firstOn(request);
  return waiter !== undefined && gaveUp(waiter.arrivedAt, waiter.line.connection.leftAt, request.complete);
}

/** Covers the ways in which the server itself ends a connection whose requests wait. */
export function watchClosing(server: Server): void {
  gateEvent(server, 'clientError', (deliver, ...args: unknown[]) => {
    const [error, socket] = args as [Error, Socket];
    const connection = onClientError && WaitingConnection.of(socket);
    if (!connection) return deliver(...args);
    connection.hold('clientError', () => socket.destroyed || onClientError!.call(socket, error));
    return true;
  });

  const { closeAllConnections } = server as { closeAllConnections?: () => void };
  if (!closeAllConnections || Object.hasOwn(server, 'closeAllConnections')) return;
  defineMethod(server, 'closeAllConnections', function (this: Server) {
    dropWaiters((socket) => serverOf(socket) === this);
    closeAllConnections.call(this);
  });
}
