// The private parts of Node's servers that the agent reads or writes. test/attach/internals.test.ts pins each.
import type { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { Http2Session } from 'node:http2';
import type { Server, Socket } from 'node:net';
import type { Readable } from 'node:stream';

type Listener = (...args: unknown[]) => void;

/** Makes `standIn` the event's only listener, unseen by `newListener`. Returns the function that undoes it. */
export function divertListeners(emitter: EventEmitter, event: string, standIn: Listener): () => void {
  const { _events: events } = emitter as EventEmitter & { _events: Record<string, unknown> };
  const listeners = events[event];
  events[event] = standIn;
  return () => void (events[event] = listeners);
}

/** `headersSent` is true from `writeHead` on, though nothing is sent until the first write. */
export function hasSentHead(response: ServerResponse): boolean {
  return (response as ServerResponse & { _headerSent: boolean })._headerSent;
}

/** Whether the client expects 100 Continue, and has not been sent one. */
export function owesContinue(response: ServerResponse): boolean {
  const flags = response as ServerResponse & { _expect_continue: boolean; _sent100: boolean };
  return flags._expect_continue && !flags._sent100;
}

/** Whether a stream has been given all its data, read or not. */
export function hasAllArrived(stream: Readable): boolean {
  return (stream as Readable & { _readableState: { ended: boolean } })._readableState.ended;
}

/**
 * When an answer finishes, Node throws away the rest of a body that the app has not begun to read. It learns of the
 * first read by being asked for more, which never happens if the body has arrived already.
 */
export function noticeReading(request: Readable): void {
  const { read } = request;
  request.read = function (this: Readable & { _consuming?: boolean }, size) {
    this._consuming = true;
    return read.call(this, size);
  };
}

/** The public `getConnections` gives this only later. */
export function connectionCount(server: Server): number {
  return (server as Server & { _connections: number })._connections;
}

/** The server that accepted a socket, or was handed it. */
export function serverOf(socket: unknown): Server | undefined {
  return (socket as { server?: Server } | null | undefined)?.server;
}

/** `session.socket` is a proxy, which binds each method to the real socket. */
export function socketOf(session: Http2Session): Socket {
  return session.socket.valueOf() as Socket;
}

/** Node's listener for an HTTP/1 socket's errors. It emits `clientError` or, with no listener, answers and closes. */
export function clientErrorHandler(socket: Socket): Listener | undefined {
  return socket.listeners('error').find(({ name }) => name === 'socketOnError') as Listener | undefined;
}
