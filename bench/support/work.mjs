// Work for benchmark servers, with a cost that is known.
import { setTimeout as sleep } from 'node:timers/promises';

/** Holds the event loop by the clock, so that capacity does not follow the machine's speed. */
export function spin(ms) {
  const untilMs = performance.now() + ms;
  while (performance.now() < untilMs);
}

/** Like a database's pool: `size` queries at once, and a first-come queue with no bound. */
export function connectionPool(size) {
  const waiting = [];
  let free = size;
  return async function query(ms) {
    if (free > 0) free--;
    else await new Promise((resolve) => waiting.push(resolve));
    await sleep(ms);
    if (waiting.length > 0) waiting.shift()();
    else free++;
  };
}
