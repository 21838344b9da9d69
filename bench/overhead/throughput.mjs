import { measureThroughput } from '../support/load.mjs';
import { short } from '../support/measure.mjs';
import { withServer } from '../support/server.mjs';

export const HELLO = new URL('hello.mjs', import.meta.url);

/** A new process each time, since two processes of one program differ by a few percent. */
export function helloThroughput(setup, connections) {
  return withServer(HELLO, setup, async ({ url }) => {
    // A round of 10,000 requests takes about half a second, and the measurement must span several.
    const scale = (short ? 0.5 : 1) * (connections > 1000 ? 2 : 1);
    const result = await measureThroughput({ url, connections, warmupMs: 700 * scale, durationMs: 1000 * scale });
    return { perSecond: result.servedPerSecond, refusedShare: result.refused / result.offered };
  });
}
