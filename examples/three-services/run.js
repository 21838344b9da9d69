// Offers the chain three times what its last service can do, with and without the agent: node run.js [--short]
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { formatPercent, runLoad } from '../../bench/support/load.mjs';
import { printTable, short } from '../../bench/support/measure.mjs';
import { withServer } from '../../bench/support/server.mjs';

const CAPACITY = 100;
const warmupMs = short ? 3000 : 5000;
const durationMs = short ? 2000 : 20_000;
const here = (file) => fileURLToPath(new URL(file, import.meta.url));

function withService(script, policy, mode, next, use) {
  const env = { SPILLWAY_POLICY: here(policy), SPILLWAY_MODE: mode, NEXT_URL: next?.url };
  return withServer(here(script), { agent: true, env }, use);
}

async function arrivalsPerSecond({ child }) {
  const read = async () => (child.send('arrivals'), (await once(child, 'message'))[0]);
  await sleep(warmupMs);
  const before = await read();
  await sleep(durationMs);
  return ((await read()) - before) / (durationMs / 1000);
}

async function overload(gateway, stock) {
  const mix = [
    { name: 'critical', path: '/checkout', share: 0.2 },
    { name: 'low', path: '/browse', share: 0.8 },
  ];
  const load = { url: gateway.url, ratePerSecond: 3 * CAPACITY, warmupMs, durationMs, mix, retries: 2, onTimeMs: 1000 };
  const [{ goodput, kinds }, arrivals] = await Promise.all([runLoad(load), arrivalsPerSecond(stock)]);
  return {
    'critical served': `${formatPercent(kinds.critical.servedShare)} of ${kinds.critical.offered}`,
    'critical p99 ms': kinds.critical.p99Ms,
    'goodput / capacity': goodput / CAPACITY,
    'load on stock / capacity': arrivals / CAPACITY,
  };
}

const runChain = (mode) =>
  withService('stock.js', 'stock.yaml', mode, undefined, (stock) =>
    withService('relay.js', 'orders.yaml', mode, stock, (orders) =>
      withService('relay.js', 'gateway.yaml', mode, orders, (gateway) => overload(gateway, stock)),
    ),
  );

const rows = [];
for (const mode of process.argv.includes('--enforce-only') ? ['enforce'] : ['enforce', 'off']) {
  console.log(`Offering ${3 * CAPACITY} requests a second for ${(warmupMs + durationMs) / 1000} s, mode ${mode}`);
  rows.push({ mode, ...(await runChain(mode)) });
}
printTable('clients → gateway → orders → stock, each trying up to three times', rows);
