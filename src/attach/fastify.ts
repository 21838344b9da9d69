import { presentWaitersDone } from './waiting-connection.ts';

const CHANNEL = 'fastify.initialization';

interface Fastify {
  close(done?: unknown): unknown;
}

/**
 * From its `close()` on, Fastify answers 503 to every request that reaches it, before it tells the server or any
 * hook. Those that arrived earlier and still wait are therefore let in first. Returns the function that stops this.
 */
export function hookFastify(): () => void {
  const channels = process.getBuiltinModule('node:diagnostics_channel');
  channels.subscribe(CHANNEL, delayClose);
  return () => void channels.unsubscribe(CHANNEL, delayClose);
}

function delayClose(message: unknown): void {
  const { fastify } = message as { fastify: Fastify };
  const { close } = fastify;
  fastify.close = function (done) {
    const waited = presentWaitersDone();
    if (!waited) return close.call(this, done);
    const closed = waited.then(() => close.call(this, done));
    return done ? this : closed;
  };
}
