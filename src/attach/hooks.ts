import type { Server } from 'node:net';
import { isExcluded } from '../platform/own-servers.ts';
import { observeEvent } from './events.ts';
import { defineMethod, replaceMethod } from './replace-method.ts';

/** A server with a listener for one of these may be handed its connections, and never listen. */
const SERVING_EVENTS = ['request', 'stream', 'session'];
const ACTIVE_EVENTS = ['connection', 'stream'];

/**
 * Calls `adopt` once for each server in the process: when it listens or, if it was listening already or
 * is handed its connections, when it first has one. `late` says that servers may exist already.
 * Returns the function that stops this.
 */
export function watchServers(adopt: (server: Server) => void, late: boolean): () => void {
  const channels = process.getBuiltinModule('node:diagnostics_channel');
  const { prototype } = process.getBuiltinModule('node:net').Server;
  const known = new WeakSet<Server>();
  const expected = new WeakSet<Server>();
  let watching = true;

  function meet(server: Server): void {
    if (known.has(server) || !watching || isExcluded(server)) return;
    known.add(server);
    adopt(server);
  }

  const undo = [
    replaceMethod(prototype, 'listen', (original) => {
      return function listen(this: Server, ...args: unknown[]) {
        meet(this);
        return Reflect.apply(original, this, args) as Server;
      };
    }),
    precede(prototype, 'on', (server, event) => {
      if (!SERVING_EVENTS.includes(event) || !watching || known.has(server) || expected.has(server)) return;
      expected.add(server);
      observeEvent(server, 'connection', () => meet(server));
    }),
  ];
  // These cost a little on every request, so only servers that no other patch can see are found this way.
  if (late) {
    const onRequest = (message: unknown): void => meet((message as { server: Server }).server);
    undo.push(precede(prototype, 'emit', (server, event) => ACTIVE_EVENTS.includes(event) && meet(server)));
    // A tracer that loaded first calls an `emit` that it took before this patch.
    channels.subscribe('http.server.request.start', onRequest);
    undo.push(() => void channels.unsubscribe('http.server.request.start', onRequest));
  }
  return () => {
    watching = false;
    for (const step of undo) step();
  };
}

type Method = (this: Server, event: string, ...rest: unknown[]) => unknown;

/** Calls `before` ahead of a method of every server. zone.js and domains may yet replace the inherited one. */
function precede(
  prototype: Server,
  name: 'on' | 'emit',
  before: (server: Server, event: string) => unknown,
): () => void {
  const methods = prototype as unknown as Partial<Record<typeof name, Method>>;
  const own = Object.hasOwn(methods, name) ? methods[name] : undefined;
  const method: Method = function (event, ...rest) {
    before(this, event);
    return (own ?? (Object.getPrototypeOf(methods) as typeof methods)[name]!).call(this, event, ...rest);
  };
  defineMethod(methods, name, method);
  return () => {
    if (methods[name] !== method) return;
    if (own) methods[name] = own;
    else delete methods[name];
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
