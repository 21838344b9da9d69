import { measureThroughput, runPhases } from '../support/load.mjs';
import { short } from '../support/measure.mjs';
import { withServer } from '../support/server.mjs';

const SERVER = new URL('server.mjs', import.meta.url);
// At ten times capacity, critical requests alone take half of it.
const MIX = [
  { name: 'critical', share: 0.05, path: '/critical' },
  { name: 'normal', share: 0.45, path: '/normal' },
  { name: 'low', share: 0.5, path: '/low' },
];
const POLICY = { routes: MIX.map(({ name, path }) => ({ match: path, priority: name })) };
const [SETTLE_MS, MEASURE_MS] = short ? [300, 600] : [1000, 2500];

export function capacityOf(workload) {
  return withServer(SERVER, { args: [workload] }, async ({ url }) => {
    const options = { url, mix: MIX, connections: 32, warmupMs: SETTLE_MS, durationMs: MEASURE_MS };
    return (await measureThroughput(options)).servedPerSecond;
  });
}

/** Raises the load on one server through `loads`, multiples of its capacity, and scores each. */
export function climb({ workload, capacity, loads, agent, guard, setting, measureMs = MEASURE_MS }) {
  const args = guard ? [workload, guard, String(setting)] : [workload];
  return withServer(SERVER, { args, policy: agent ? POLICY : undefined }, async ({ url }) => {
    const phases = loads.flatMap((load) =>
      [SETTLE_MS, measureMs].map((durationMs) => ({ ratePerSecond: load * capacity, durationMs })),
    );
    // Lag thresholds do best when the clients are already connected.
    const results = await runPhases({ url, mix: MIX, connections: 512, timeoutMs: short ? 400 : 1000 }, phases);
    return loads.map((load, at) => {
      const { goodput, kinds, bottleneck } = results[2 * at + 1];
      const { servedShare: criticalShare, p99Ms: criticalP99Ms } = kinds.critical;
      return { load, goodputShare: goodput / capacity, criticalShare, criticalP99Ms, bottleneck };
    });
  });
}
