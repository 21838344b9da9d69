// Follows an undici request's streamed body at its source, since not every version says when a part has been sent.
import type { Readable } from 'node:stream';
import type { Call } from '../../outbound/call.ts';

/** Tells `call` how far the app has written, and gives the body to send. */
export function followBody(body: unknown, call: Call): unknown {
  if (typeof body !== 'object' || body === null || !(Symbol.asyncIterator in body)) return body;
  return 'pipe' in body ? followStream(body as Readable, call) : followIterable(body as AsyncIterable<unknown>, call);
}

function followStream(body: Readable, call: Call): Readable {
  let parts = 0;
  // `on` would make it flow before undici listens.
  body.prependListener('data', () => parts++);
  call.written = () => (body.readableEnded || body.readableLength > 0 ? undefined : parts);
  return body;
}

async function* followIterable(body: AsyncIterable<unknown>, call: Call): AsyncIterable<unknown> {
  let parts = 0;
  let awaitsApp = true;
  call.written = () => (awaitsApp ? parts : undefined);
  for await (const part of body) {
    parts++;
    awaitsApp = false;
    yield part;
    awaitsApp = true;
  }
  awaitsApp = false;
}
