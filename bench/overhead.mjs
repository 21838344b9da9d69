// What the agent costs a healthy server: node bench/overhead.mjs [throughput] [pool] [footprint] [--short] [--dry]
import { setTimeout as sleep } from 'node:timers/promises';
import { poolThroughput } from './overhead/pool.mjs';
import { helloThroughput, HELLO } from './overhead/throughput.mjs';
import { formatPercent } from './support/load.mjs';
import { alternate, chosen, median, short } from './support/measure.mjs';
import { publishTable } from './support/publish.mjs';
import { usageOf, withServer } from './support/server.mjs';

const POLICY = {
  routes: [
    { match: 'POST /checkout/**', priority: 'critical' },
    { match: '/reports/**', priority: 'low' },
  ],
};
const SETUPS = { 'no agent': {}, 'agent, no policy': { agent: true }, 'agent, with a policy': { policy: POLICY } };
// The median leaves out the one time that V8 compacts an idle heap, with or without the agent.
const [IDLE_WINDOWS, WINDOW_MS] = short ? [1, 1000] : [5, 2000];

const eachSetup = (setups, run) =>
  Object.fromEntries(Object.entries(setups).map(([name, setup]) => [name, () => run(setup)]));

async function throughput() {
  const rows = [];
  for (const connections of short ? [64] : [10, 64, 10_000]) {
    // The same server twice shows how much of a difference is noise.
    const setups = short || connections > 1000 ? SETUPS : { ...SETUPS, 'no agent, again': {} };
    const figures = await alternate(
      eachSetup(setups, (setup) => helloThroughput(setup, connections)),
      short ? 1 : connections > 1000 ? 3 : 5,
    );
    for (const [name, { perSecond, refusedShare }] of Object.entries(figures)) {
      rows.push({
        Connections: connections,
        Server: name,
        'Requests/s': perSecond,
        'Of no agent': formatPercent(perSecond / figures['no agent'].perSecond),
        Refused: formatPercent(refusedShare),
      });
    }
  }
  publishTable('overhead-throughput', 'Hello-world throughput', rows);
}

function startUpMs(setup) {
  const startMs = performance.now();
  return withServer(HELLO, setup, () => performance.now() - startMs);
}

function idleUse(setup) {
  return withServer(HELLO, setup, async (server) => {
    const read = () => usageOf(server);
    await sleep(500);
    const readings = [await read()];
    while (readings.length <= IDLE_WINDOWS) readings.push(await sleep(WINDOW_MS).then(read));
    const shares = readings.slice(1).map(({ cpuMs }, at) => (cpuMs - readings[at].cpuMs) / WINDOW_MS);
    return { cpuShare: median(shares), rssMb: readings[0].rssBytes / 1e6 };
  });
}

async function footprint() {
  const startUps = await alternate(eachSetup(SETUPS, startUpMs), short ? 3 : 21);
  const uses = await Promise.all(Object.values(SETUPS).map(idleUse));
  const rows = Object.keys(SETUPS).map((name, at) => ({
    Server: name,
    'Start-up ms': startUps[name],
    'Added ms': at === 0 ? '' : startUps[name] - startUps['no agent'],
    'RSS MB': uses[at].rssMb,
    'Added MB': at === 0 ? '' : uses[at].rssMb - uses[0].rssMb,
    'Idle CPU': `${(uses[at].cpuShare * 100).toFixed(2)}%`,
  }));
  publishTable('overhead-footprint', 'Start-up, memory and idle CPU', rows);
}

const parts = { throughput, pool: poolThroughput, footprint };
for (const name of chosen(Object.keys(parts))) await parts[name]();
