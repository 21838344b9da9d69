// What the handlers of every host do.
import { createHash } from 'node:crypto';
import { spin } from '../../bench/support/work.mjs';

export function work() {
  spin(3);
  return 'done';
}

export async function digest(body) {
  const hash = createHash('sha256');
  for await (const chunk of body) hash.update(chunk);
  return hash.digest('hex');
}

export function fail() {
  throw new Error('the handler failed');
}

/** Says where the server listens, and closes it on SIGTERM. The process then ends by itself. */
export function announce(server, close = () => server.close()) {
  console.log(`port ${server.address().port}`);
  process.once('SIGTERM', close);
}
