// What being watched costs: node bench/telemetry.mjs [throughput] [scrapes] [--short]
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { HELLO } from './overhead/throughput.mjs';
import { formatPercent, measureThroughput } from './support/load.mjs';
import { alternate, chosen, median, printTable, short } from './support/measure.mjs';
import { withServer } from './support/server.mjs';

const admin = { port: 0 };
const preloading = (file) => ['--require', fileURLToPath(new URL(`telemetry/${file}`, import.meta.url))];
const read = async (url) => (await fetch(url)).text();

const SETUPS = {
  'no agent': {},
  agent: { agent: true },
  '/metrics and /status read every second': { policy: { admin } },
  ...(!short && {
    "the app's provider, collected every second": { agent: true, nodeArgs: preloading('own-provider.cjs') },
    'a diagnostics_channel subscriber': { agent: true, nodeArgs: preloading('subscriber.cjs') },
  }),
};

async function adminOf(server) {
  while (!/live page at/.test(server.output())) await sleep(10);
  return /live page at (\S+),/.exec(server.output())[1];
}

function servedPerSecond(setup) {
  return withServer(HELLO, setup, async (server) => {
    const watched = setup.policy && (await adminOf(server));
    const watch = () => Promise.all(['metrics', 'status'].map((path) => read(watched + path)));
    let reading = watched && (await watch());
    const timer = watched && setInterval(() => (reading = watch()), 1000);
    const result = await measureThroughput({
      url: server.url,
      connections: 64,
      warmupMs: short ? 400 : 900,
      durationMs: short ? 1000 : 2000,
    });
    clearInterval(timer);
    await reading;
    return result.servedPerSecond;
  });
}

async function throughput() {
  const runs = Object.entries(SETUPS).map(([name, setup]) => [name, () => servedPerSecond(setup)]);
  const rates = await alternate(Object.fromEntries(runs), short ? 1 : 5);
  const rows = Object.entries(rates).map(([name, rate]) => {
    return { Server: name, 'Requests/s': rate, 'Of no agent': formatPercent(rate / rates['no agent']) };
  });
  printTable('Hello-world throughput, 64 connections', rows);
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
      for (let count = 0; count < 21; count++) {
        const startMs = performance.now();
        await read(watched + path);
        times.push(performance.now() - startMs);
      }
      row[`/${path} ms`] = median(times);
    }
    const usage = async () => (server.child.send('usage'), await once(server.child, 'message'))[0];
    const idleMs = short ? 1000 : 5000;
    await sleep(idleMs / 5);
    const before = await usage();
    await sleep(idleMs);
    return { ...row, 'Idle CPU': `${((100 * ((await usage()).cpuMs - before.cpuMs)) / idleMs).toFixed(2)}%` };
  });
}

async function scrapes() {
  const rows = [];
  for (const routes of [10, 500]) rows.push(await scrapeCosts(routes));
  printTable('Reading the admin port', rows);
}

const parts = { throughput, scrapes };
for (const name of chosen(Object.keys(parts))) await parts[name]();
