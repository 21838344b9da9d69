// The `connections` section: its cost when healthy, `pace: auto` in a storm, and the memory of a long line.
// node bench/connections.mjs [cost] [auto] [line] [--short]
import { once } from 'node:events';
import net from 'node:net';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { formatPercent } from './support/load.mjs';
import { chosen, median, printTable, short } from './support/measure.mjs';
import { startServer, usageOf, withServer } from './support/server.mjs';
import { importSource } from './support/source.mjs';

const { certificate } = await importSource('../test/support/certificate.ts');
const SERVER = new URL('connections/server.mjs', import.meta.url);
const REQUEST = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
const CLIENTS = 20;
const PING_MS = 10;
const env = { CREDENTIALS: JSON.stringify(certificate()) };
const secureContext = tls.createSecureContext({ ca: certificate().cert });

/** The first bytes that a TLS client sends. Replayed, they cost a server its signature and the client nothing. */
function clientHello() {
  return new Promise((resolve) => {
    tls.connect({ secureContext, socket: new Duplex({ read() {}, write: resolve }) });
  });
}

/** Connects, sends `bytes`, and resets at the first answer, which leaves no port in TIME_WAIT. */
async function visit(port, bytes) {
  const socket = net.connect(port, '127.0.0.1');
  socket.write(bytes);
  await once(socket, 'data');
  socket.resetAndDestroy();
}

/** A client tires before the server does, so this compares the servers' CPU time, as they take turns under the same load. */
async function costsUs(kind, setups, count) {
  const bytes = kind === 'tls' ? await clientHello() : REQUEST;
  const servers = await Promise.all(setups.map((setup) => startServer(SERVER, { args: [kind], env, ...setup })));
  const cpuMs = async () => (await Promise.all(servers.map(usageOf))).map((usage) => usage.cpuMs);
  const slice = async () => {
    const before = await cpuMs();
    for (const { port } of servers) {
      const client = async () => {
        for (let done = 0; done < count; done += CLIENTS) await visit(port, bytes);
      };
      await Promise.all(Array.from({ length: CLIENTS }, client));
    }
    return (await cpuMs()).map((after, at) => (1000 * (after - before[at])) / count);
  };
  const slices = [];
  while (slices.length < (short ? 6 : 30)) slices.push(await slice());
  await Promise.all(servers.map((server) => server.stop()));
  // The first half pays for compilation.
  return slices.slice(slices.length / 2);
}

async function costTable() {
  const paceAndMax = { pace: '1000000/s', max: 20_000 };
  const setups = {
    bare: {},
    'no section': { policy: {} },
    'pace and max': { policy: { connections: paceAndMax } },
    'also maxPerAddress': { policy: { connections: { ...paceAndMax, maxPerAddress: 20_000 } } },
  };
  const rows = [];
  for (const kind of short ? ['net'] : ['net', 'http', 'tls']) {
    const slices = await costsUs(kind, Object.values(setups), kind === 'tls' ? CLIENTS : 1000);
    const kept = (name, at) => [`Kept: ${name}`, formatPercent(median(slices.map((costs) => costs[0] / costs[at])))];
    const bareUs = Math.round(median(slices.map(([bare]) => bare)));
    rows.push({ Server: kind, 'Bare, µs each': bareUs, ...Object.fromEntries(Object.keys(setups).map(kept).slice(1)) });
  }
  printTable('New connections for each second of server CPU', rows);
}

/** Pings until `done` settles. A ping that takes long also stands for those that were due meanwhile. */
async function pingDuring(socket, done) {
  const echoesMs = [];
  let over = false;
  void done.finally(() => (over = true));
  while (!over) {
    const sentAt = performance.now();
    socket.write('ping');
    await once(socket, 'data');
    for (let ms = performance.now() - sentAt; ms > 0; ms -= PING_MS) echoesMs.push(ms);
    await sleep(PING_MS);
  }
  return echoesMs;
}

/** How a storm treats the CPU, and a client that was already attached. */
async function autoTable() {
  const clients = short ? 500 : 2500;
  const auto = { connections: { pace: 'auto' } };
  const policies = { none: undefined, auto, 'auto, cpu: 500m': { ...auto, targets: { cpu: '500m' } } };
  const rows = [];
  for (const [name, policy] of Object.entries(policies).slice(0, short ? 2 : 3)) {
    await withServer(SERVER, { args: ['gateway'], policy }, async (server) => {
      const bystander = net.connect({ port: server.port, host: '127.0.0.1', noDelay: true });
      await once(bystander, 'data');
      await sleep(300);
      const [startedAt, before] = [performance.now(), await usageOf(server)];
      const storm = Promise.all(Array.from({ length: clients }, () => visit(server.port, '')));
      const echoesMs = await pingDuring(bystander, storm);
      const elapsedMs = performance.now() - startedAt;
      await storm;
      bystander.destroy();
      rows.push({
        Pace: name,
        'All in, s': (elapsedMs / 1000).toFixed(1),
        Cores: (((await usageOf(server)).cpuMs - before.cpuMs) / elapsedMs).toFixed(2),
        "Bystander's median, ms": median(echoesMs).toFixed(1),
        "Bystander's worst, ms": Math.round(Math.max(...echoesMs)),
      });
    });
  }
  printTable(`${clients} clients at once, each costing 2 ms of CPU after a 20 ms wait`, rows);
}

async function lineTable() {
  const rows = [];
  for (const waiting of short ? [1000] : [1500, 15_000]) {
    await withServer(SERVER, { args: ['http'], policy: { connections: { pace: '1/h' } } }, async (server) => {
      const before = await usageOf(server);
      const sockets = [];
      while (sockets.length < waiting) {
        for (let count = 0; count < 500; count++) sockets.push(net.connect(server.port, '127.0.0.1'));
        for (const socket of sockets.slice(-500)) socket.write(REQUEST);
        while ((await usageOf(server)).open < sockets.length) await sleep(5);
      }
      await sleep(300);
      const full = await usageOf(server);
      await sleep(1000);
      const cpuShare = ((await usageOf(server)).cpuMs - full.cpuMs) / 1000;
      for (const socket of sockets) socket.resetAndDestroy();
      const megabytes = Math.round((full.rssBytes - before.rssBytes) / 1e6);
      rows.push({ Waiting: waiting, 'Added RSS, MB': megabytes, 'CPU while they wait': formatPercent(cpuShare) });
    });
  }
  printTable('A line of HTTP clients', rows);
}

const tables = { cost: costTable, auto: autoTable, line: lineTable };
for (const name of chosen(Object.keys(tables))) await tables[name]();
