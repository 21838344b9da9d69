// What the handlers of every host do.
import { createHash } from 'node:crypto';
import { spin } from '../../bench/support/work.mjs';

const WORK_MS = 3;
// Holding the loop without using a core shows what a cluster does on a machine with cores to spare.
const sleeps = process.env.HOST_WORK === 'sleep';

export function work() {
  if (sleeps) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, WORK_MS);
  else spin(WORK_MS);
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
