import type { Http2Session } from 'node:http2';
import { socketOf } from '../node-internals.ts';
import { defineMethod } from '../replace-method.ts';
import { WaitingConnection } from '../waiting-connection.ts';

/** nghttp2 cannot go on after an error at or below this, such as a flood. */
const NGHTTP2_ERR_FATAL = -900;

const connectionFinders = new WeakMap<Http2Session, () => WaitingConnection>();

/** The connection of a session on which a stream is about to wait. */
export function waitingConnectionOf(session: Http2Session): WaitingConnection {
  let find = connectionFinders.get(session);
  if (!find) connectionFinders.set(session, (find = watch(session)));
  return find();
}

/** Holds back a failure that the client caused. The app's own `destroy` takes effect at once. */
function watch(session: Http2Session): () => WaitingConnection {
  const socket = socketOf(session);
  const { destroy } = session;
  defineMethod(session, 'destroy', (error?: NodeJS.ErrnoException, code?: number) => {
    const isClients =
      error?.code === 'ERR_HTTP2_SESSION_ERROR' ||
      (error?.code === 'ERR_HTTP2_ERROR' && error.errno! > NGHTTP2_ERR_FATAL);
    const connection = isClients ? WaitingConnection.of(socket) : undefined;
    if (connection) connection.hold('session', () => destroy.call(session, error, code));
    else destroy.call(session, error, code);
  });
  return () => WaitingConnection.of(socket) ?? new WaitingConnection(socket);
}
