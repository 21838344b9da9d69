import type { Server, Socket } from 'node:net';

const EXCLUDED = Symbol.for('spillway.excluded');
/** A server with a listener for one of these may be handed its connections, and never listen. */
const SERVING_EVENTS = ['request', 'stream', 'session'];

/** Keeps a server of the agent's own from being gated, paced or counted. */
export function exclude(server: Server): void {
  Object.defineProperty(server, EXCLUDED, { value: true });
}

/**
 * Calls `adopt` once for each server in the process: when it listens or, if it was listening already or
 * is handed its connections, when it first has one. `late` says that servers may exist already.
 * Returns the function that stops this.
 */
export function watchServers(adopt: (server: Server) => void, late: boolean): () => void {
  const channels = process.getBuiltinModule('node:diagnostics_channel');
  const { prototype } = process.getBuiltinModule('node:net').Server;
  const known = new WeakSet<Server>();
  let latest: Server | undefined;
  let watching = true;

  function meet(server: Server | undefined): void {
    if (server === latest || !server || !watching) return;
    latest = server;
    if (known.has(server) || EXCLUDED in server) return;
    known.add(server);
    adopt(server);
  }

  const { listen: original, on: originalOn } = prototype;
  const expected = new WeakSet<Server>();
  function listen(this: Server, ...args: unknown[]): Server {
    meet(this);
    return Reflect.apply(original, this, args) as Server;
  }
  function on(this: Server, event: string, listener: () => void): Server {
    if (SERVING_EVENTS.includes(event) && watching && !expected.has(this)) {
      expected.add(this);
      this.prependOnceListener('connection', () => meet(this));
    }
    return Reflect.apply(originalOn, this, [event, listener]) as Server;
  }
  const onSocket = (message: unknown): void =>
    meet((message as { socket: Socket & { server?: Server } }).socket.server);
  const onRequest = (message: unknown): void => meet((message as { server: Server }).server);

  prototype.listen = listen;
  prototype.on = on as Server['on'];
  // A subscriber costs a little on every request, so only what no patch can see is watched this way.
  if (late) {
    channels.subscribe('net.server.socket', onSocket);
    channels.subscribe('http.server.request.start', onRequest);
  }
  return () => {
    watching = false;
    if (prototype.listen === listen) prototype.listen = original;
    if (prototype.on === on) prototype.on = originalOn;
    channels.unsubscribe('net.server.socket', onSocket);
    channels.unsubscribe('http.server.request.start', onRequest);
  };
}

/** Calls `task` once, when the process first accepts a connection. It patches nothing. Returns its cancellation. */
export function onFirstConnection(task: () => void): () => void {
  const channels = process.getBuiltinModule('node:diagnostics_channel');
  const cancel = (): void => void channels.unsubscribe('net.server.socket', once);
  function once(): void {
    // Node is walking the subscribers now.
    process.nextTick(cancel);
    task();
  }
  channels.subscribe('net.server.socket', once);
  return cancel;
}
