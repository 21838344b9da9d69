// HTTP/2 and gRPC: three times capacity from real clients, and the cost when healthy.
// node bench/http2-grpc.mjs [overload] [cost] [--short] [--alone]. --alone leaves out the unprotected overload.
import { setTimeout as sleep } from 'node:timers/promises';
import { grpcClient, http2Client, TIMEOUT_MS } from './http2-grpc/clients.mjs';
import { flood } from './http2-grpc/flood.mjs';
import { SERVICE } from './http2-grpc/service.mjs';
import { formatPercent } from './support/load.mjs';
import { alternate, chosen, printTable, short } from './support/measure.mjs';
import { withServer } from './support/server.mjs';
import { importSource } from './support/source.mjs';

const { poissonArrivals, seededRandom, Tally } = await importSource(
  'cli/load/arrivals.ts',
  'base/random.ts',
  'cli/load/tally.ts',
);
const SERVER = new URL('http2-grpc/server.mjs', import.meta.url);
const APIS = { streams: 'HTTP/2 streams', compat: 'HTTP/2 compatibility API', grpc: 'grpc-js' };
const POLICY = { routes: [{ match: SERVICE.critical.path, priority: 'critical' }] };
const CRITICAL_SHARE = 0.1;
const [SETTLE_MS, MEASURE_MS] = short ? [500, 1000] : [2500, 4000];

function withClient(api, workload, policy, use) {
  return withServer(SERVER, { args: [api, workload], policy }, async ({ port }) => {
    const client = (api === 'grpc' ? grpcClient : http2Client)(port);
    await client.call('normal');
    return use(client.call).finally(client.close);
  });
}

/** Calls a second that 128 callers get, each waiting for its answer. By latency, since answers come in bunches. */
async function capacityOf(call) {
  const from = performance.now() + SETTLE_MS;
  const until = from + MEASURE_MS / 2;
  let served = 0;
  let waitedMs = 0;
  const caller = async () => {
    while (performance.now() < until) {
      const sentAt = performance.now();
      const succeeded = await call('normal');
      if (sentAt < from) continue;
      served += Number(succeeded);
      waitedMs += performance.now() - sentAt;
    }
  };
  await Promise.all(Array.from({ length: 128 }, caller));
  return (128 * served * 1000) / waitedMs;
}

/**
 * Open loop: arrivals keep their schedule whatever the server does, and latency counts from that schedule.
 * Goodput counts the answers that come within the window, so that a backlog served after it adds nothing.
 */
async function overload(call, ratePerSecond) {
  const random = seededRandom(1);
  const critical = new Tally(TIMEOUT_MS);
  const phases = [SETTLE_MS, MEASURE_MS].map((durationMs) => ({ ratePerSecond, durationMs }));
  const calls = [];
  const startedAt = performance.now();
  let onTime = 0;
  for (const { atMs, phase } of poissonArrivals(phases, random)) {
    const dueAt = startedAt + atMs;
    if (dueAt > performance.now()) await sleep(dueAt - performance.now());
    const name = random() < CRITICAL_SHARE ? 'critical' : 'normal';
    const record = (served) => {
      const latencyMs = performance.now() - dueAt;
      const intoWindowMs = atMs + latencyMs - SETTLE_MS;
      if (served && latencyMs <= TIMEOUT_MS && intoWindowMs >= 0 && intoWindowMs < MEASURE_MS) onTime++;
      if (phase === 1 && name === 'critical') critical.record(served ? 200 : 503, latencyMs);
    };
    calls.push(call(name).then(record));
  }
  await Promise.all(calls);
  return { goodput: (onTime * 1000) / MEASURE_MS, critical: critical.counts(MEASURE_MS) };
}

async function overloadTable() {
  const cases = short
    ? [['grpc', 'cpu']]
    : ['compat', 'grpc'].flatMap((api) => ['cpu', 'pool'].map((workload) => [api, workload]));
  const guards =
    short || process.argv.includes('--alone') ? { Spillway: POLICY } : { Spillway: POLICY, none: undefined };
  const rows = [];
  for (const [api, workload] of cases) {
    const capacity = await withClient(api, workload, undefined, capacityOf);
    for (const [guard, policy] of Object.entries(guards)) {
      const { goodput, critical } = await withClient(api, workload, policy, (call) => overload(call, 3 * capacity));
      rows.push({
        Server: APIS[api],
        Work: workload,
        'Capacity/s': Math.round(capacity),
        Guard: guard,
        Goodput: formatPercent(goodput / capacity),
        'Critical served': `${critical.served} of ${critical.offered}`,
        'Critical p99, ms': Math.round(critical.p99Ms),
      });
    }
  }
  printTable('Three times capacity', rows);
}

/** Two warm servers take turns under load, so that a drifting machine favours neither. */
function comparePair(api) {
  const load = ({ port }, durationMs) => flood({ port, isGrpc: api === 'grpc', warmupMs: 30, durationMs });
  return withServer(SERVER, { args: [api] }, (bareServer) =>
    withServer(SERVER, { args: [api], agent: true }, async (agentServer) => {
      await Promise.all([bareServer, agentServer].map((server) => load(server, short ? 700 : 2000)));
      const turns = { bare: () => load(bareServer, 250), agent: () => load(agentServer, 250) };
      const { bare, agent } = await alternate(turns, short ? 3 : 6);
      return { bare: bare.perSecond, kept: agent.perSecond / bare.perSecond, refused: agent.refused };
    }),
  );
}

async function costTable() {
  const rows = [];
  for (const api of short ? ['streams'] : Object.keys(APIS)) {
    // Two processes of one program differ by a few percent, so there are several pairs.
    const { pairs } = await alternate({ pairs: () => comparePair(api) }, short ? 1 : 2);
    const { bare, kept, refused } = pairs;
    rows.push({
      Server: APIS[api],
      'Bare/s': Math.round(bare),
      'Kept with Spillway': formatPercent(kept),
      Refused: refused,
    });
  }
  printTable('Hello-world throughput', rows);
}

const tables = { overload: overloadTable, cost: costTable };
for (const name of chosen(Object.keys(tables))) await tables[name]();
