// What being watched costs: node bench/telemetry.mjs [throughput] [scrapes] [overload] [--short]
import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { HELLO } from './overhead/throughput.mjs';
import { formatPercent, measureThroughput, runLoad } from './support/load.mjs';
import { alternate, chosen, median, printTable, short } from './support/measure.mjs';
import { startServer, usageOf, withServer } from './support/server.mjs';

const admin = { port: 0 };
const preloading = (file) => ['--require', fileURLToPath(new URL(`telemetry/${file}`, import.meta.url))];
// Not fetch, whose start-up and compilation would slow the load generator in this process.
const read = async (url) => text((await once(get(url), 'response'))[0]);

const SETUPS = {
  'no agent': {},
  'agent, unwatched': { policy: {} },
  '/metrics and /status read every second': { policy: { admin } },
  ...(!short && {
    "the app's provider, collected every second": { policy: {}, nodeArgs: preloading('own-provider.cjs') },
    'a diagnostics_channel subscriber': { policy: {}, nodeArgs: preloading('subscriber.cjs') },
  }),
};

async function timeMs(url) {
  const startMs = performance.now();
  await read(url);
  return performance.now() - startMs;
}

async function adminOf(server) {
  while (!/live page at/.test(server.output())) await sleep(10);
  return /live page at (\S+),/.exec(server.output())[1];
}

/** One second of load, in the middle of which the admin port, if there is one, is read. */
async function oneSecond(server) {
  const watch = async () => {
    await sleep(500);
    for (const path of ['metrics', 'status']) await read(server.admin + path);
  };
  const beforeMs = (await usageOf(server)).cpuMs;
  const [{ served, servedPerSecond }] = await Promise.all([
    measureThroughput({ url: server.url, connections: 64, warmupMs: 0, durationMs: 1000 }),
    server.admin && watch(),
  ]);
  return { servedPerSecond, cpuUs: (1000 * ((await usageOf(server)).cpuMs - beforeMs)) / served };
}

/** The servers all stay up and take turns, so that a drifting machine affects them alike. */
async function throughput() {
  const servers = {};
  try {
    for (const [name, setup] of Object.entries(SETUPS)) {
      const server = (servers[name] = await startServer(HELLO, setup));
      if (setup.policy?.admin) server.admin = await adminOf(server);
    }
    const turns = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, () => oneSecond(server)]));
    await alternate(turns, short ? 1 : 2);
    const figures = await alternate(turns, short ? 1 : 9);
    const rows = Object.entries(figures).map(([name, { servedPerSecond, cpuUs }]) => ({
      Server: name,
      'Requests/s': servedPerSecond,
      'Of no agent': formatPercent(servedPerSecond / figures['no agent'].servedPerSecond),
      'CPU µs a request': cpuUs,
    }));
    printTable('Hello-world throughput, 64 connections', rows);
  } finally {
    await Promise.all(Object.values(servers).map((server) => server.stop()));
  }
}

function scrapeCosts(routes) {
  const letter = (index) => String.fromCharCode(97 + index);
  const paths = Array.from(
    { length: routes },
    (_, index) => `/${letter(Math.floor(index / 25))}/${letter(index % 25)}`,
  );
  return withServer(HELLO, { policy: { admin } }, async (server) => {
    const watched = await adminOf(server);
    // Past the first few hundred, a route earns its name by being asked for repeatedly.
    for (const path of paths) await Promise.all(Array.from({ length: 10 }, () => read(server.url + path)));
    const row = { Routes: routes, Series: (await read(`${watched}metrics`)).match(/^spillway/gm).length };
    for (const path of ['metrics', 'status']) {
      const times = [];
      for (let count = 0; count < 21; count++) times.push(await timeMs(watched + path));
      row[`/${path} ms`] = median(times);
    }
    const idleMs = short ? 1000 : 5000;
    await sleep(idleMs / 5);
    const beforeMs = (await usageOf(server)).cpuMs;
    await sleep(idleMs);
    return { ...row, 'Idle CPU': `${((100 * ((await usageOf(server)).cpuMs - beforeMs)) / idleMs).toFixed(2)}%` };
  });
}

async function scrapes() {
  const rows = [];
  for (const routes of [10, 500]) rows.push(await scrapeCosts(routes));
  printTable('Reading the admin port', rows);
}

/** The shop's /search computes for 3 ms, so 1,000 a second is three times what it can serve. */
function overload() {
  const shop = new URL('../examples/monitoring/server.js', import.meta.url);
  return withServer(shop, { policy: { admin }, env: { PORT: '0' } }, async (server) => {
    const watched = await adminOf(server);
    const durationMs = short ? 1500 : 6000;
    const load = runLoad({ url: `${server.url}/search`, ratePerSecond: 1000, durationMs });
    const times = { metrics: [], status: [] };
    for (const endMs = performance.now() + durationMs; performance.now() < endMs; await sleep(200)) {
      for (const path in times) times[path].push(await timeMs(watched + path));
    }
    const { refused, offered } = await load;
    const rows = Object.entries(times).map(([path, ms]) => {
      return { Path: `/${path}`, 'Median ms': median(ms), 'Slowest ms': Math.max(...ms) };
    });
    printTable(`Reading the admin port while ${formatPercent(refused / offered)} of requests are refused`, rows);
  });
}

const parts = { throughput, scrapes, overload };
for (const name of chosen(Object.keys(parts))) await parts[name]();
