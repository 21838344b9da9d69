import { setTimeout as sleep } from 'node:timers/promises';
import { checkPhases, connectClient, type Target } from './plan.ts';
import { type Counts, outcomeOf, Tally } from './tally.ts';

export interface Throughput extends Counts {
  readonly servedPerSecond: number;
}

/**
 * Keeps one request in progress on each connection. That cannot overload a service, so it finds
 * the most that the service can do; its latencies say little, as slow answers slow the load.
 */
export async function measureThroughput(
  options: Target & { readonly durationMs: number; readonly warmupMs?: number },
): Promise<Throughput> {
  const { connections = 64, durationMs, warmupMs = 0 } = options;
  checkPhases([warmupMs, durationMs].map((ms) => ({ ratePerSecond: 0, durationMs: ms })));
  const { pool, nextRequest } = await connectClient(options);
  let tally = new Tally(Infinity);
  let running = true;

  function sendNext(): void {
    if (!running) return;
    const sentAtMs = performance.now();
    pool.send(nextRequest(), undefined, (answer) => {
      if (!running) return;
      tally.record(answer, performance.now() - sentAtMs);
      // An unsent request is answered synchronously, so sending at once would never return.
      if (outcomeOf(answer) === 'unsent') setImmediate(sendNext);
      else sendNext();
    });
  }
  for (let started = 0; started < connections; started++) sendNext();

  await sleep(warmupMs);
  tally = new Tally(Infinity);
  const startMs = performance.now();
  await sleep(durationMs);
  const counts = tally.counts(performance.now() - startMs);
  running = false;
  pool.close('stopped');
  return { ...counts, servedPerSecond: counts.goodput };
}
