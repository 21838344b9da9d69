import type { IncomingMessage } from 'node:http';
import type { Server, Socket } from 'node:net';
import { serverOf } from '../node-internals.ts';

/** A connection, or an upgrade, on its way to a server's listeners. */
export interface Arrival {
  readonly server: Server;
  readonly socket: Socket;
  /** What is known of the next bytes: a TLS handshake, an HTTP/1 request, none since the request was read, or nothing. */
  readonly kind: 'tls' | 'http' | 'upgrade' | 'raw';
  /** Runs the listeners. */
  readonly deliver: () => boolean;
}

type Emit = (this: Server, event: string | symbol, ...args: unknown[]) => boolean;

/**
 * Shows `divert` each new connection before any listener sees it, Node's own TLS and HTTP listeners included.
 * It returns true to keep the arrival, and deliver it later or never. The result undoes the interception.
 */
export function interceptArrivals(server: Server, divert: (arrival: Arrival) => boolean): () => void {
  const ownEmit = Object.hasOwn(server, 'emit') ? (server.emit as Emit) : undefined;
  const kind = 'addContext' in server ? 'tls' : 'httpAllowHalfOpen' in server ? 'http' : 'raw';
  let active = true;

  function emit(this: Server, ...args: Parameters<Emit>): boolean {
    // Looked up each time, since a tracer may patch the prototype later.
    const next = ownEmit ?? (Object.getPrototypeOf(server) as { emit: Emit }).emit;
    const event = args[0];
    if ((event !== 'connection' && event !== 'upgrade') || !active) return next.apply(this, args);
    const deliver = (): boolean => next.apply(this, args);
    const socket = event === 'connection' ? acceptedBy(server, args[1]) : reusedFor(args[1], args[2]);
    if (socket === undefined) return deliver();
    return divert({ server, socket, kind: event === 'upgrade' ? event : kind, deliver }) || deliver();
  }

  server.emit = emit as Server['emit'];
  return () => {
    active = false;
    if (server.emit !== emit) return;
    if (ownEmit) server.emit = ownEmit as Server['emit'];
    else delete (server as Partial<Server>).emit;
  };
}

/** An app may pass a socket on from one server to another, and it must be paced only once. */
function acceptedBy(server: Server, socket: unknown): Socket | undefined {
  return serverOf(socket) === server ? (socket as Socket) : undefined;
}

/** An upgrade on a new connection has had its turn. One on a connection that a proxy kept alive has not. */
function reusedFor(request: unknown, stream: unknown): Socket | undefined {
  const socket = (request as IncomingMessage | undefined)?.socket;
  return socket && socket === stream && socket.bytesWritten > 0 ? socket : undefined;
}
