// Unchanged apps on each framework, at three times their capacity: node bench/hosts.mjs [HOST...] [--short] [--dry]
import { once } from 'node:events';
import WebSocket from 'ws';
import { HOSTS, INSTALL_COMMAND, startHost } from '../test/hosts/hosts.mjs';
import { formatPercent, measureThroughput, runPhases } from './support/load.mjs';
import { chosen, short } from './support/measure.mjs';
import { publishTable } from './support/publish.mjs';

const MIX = Object.entries({ critical: 0.1, normal: 0.4, low: 0.5 }).map(([name, share]) => {
  return { name, share, path: `/work/${name}` };
});
const POLICY = { routes: MIX.map(({ name, path }) => ({ match: path, priority: name })) };
const [WARMUP_MS, CAPACITY_MS, OVERLOAD_MS] = short ? [400, 600, 1200] : [2500, 2000, 6000];
const WEB_SOCKETS = 100;

async function using(host, policy, use) {
  const server = await startHost(host, policy);
  try {
    return await use(server.url);
  } finally {
    await server.stop();
  }
}

/** Keeps WebSockets talking. The function it gives stops them, and counts those that still answer. */
async function chatter(url) {
  const sockets = Array.from({ length: WEB_SOCKETS }, () => new WebSocket(url));
  await Promise.all(sockets.map((socket) => once(socket, 'open')));
  let turn = 0;
  const timer = setInterval(() => sockets[turn++ % sockets.length].send('hello'), 10);
  return async () => {
    clearInterval(timer);
    const pongs = await Promise.allSettled(
      sockets.map((socket) => (socket.ping(), once(socket, 'pong', { signal: AbortSignal.timeout(1000) }))),
    );
    for (const socket of sockets) socket.terminate();
    return pongs.filter(({ status }) => status === 'fulfilled').length;
  };
}

async function measure(host) {
  const closedLoop = (url) =>
    measureThroughput({ url, mix: MIX, connections: 16, warmupMs: WARMUP_MS, durationMs: CAPACITY_MS });
  const { servedPerSecond: capacity } = await using(host, undefined, closedLoop);
  return using(host, POLICY, async (url) => {
    // As warm as the bare app was when its capacity was measured.
    await measureThroughput({ url, mix: MIX, connections: 16, durationMs: WARMUP_MS });
    const stopChatter = host.webSockets ? await chatter(url) : undefined;
    const [, { goodput, kinds, bottleneck }] = await runPhases({ url, mix: MIX }, [
      { ratePerSecond: capacity / 2, durationMs: WARMUP_MS / 4 },
      { ratePerSecond: capacity * 3, durationMs: OVERLOAD_MS },
    ]);
    const alive = await stopChatter?.();
    const { servedShare, p99Ms } = kinds.critical;
    const notes = [stopChatter && `${alive} of ${WEB_SOCKETS} WebSockets kept`, bottleneck].filter(Boolean).join('. ');
    const holds = goodput >= 0.9 * capacity && servedShare >= 0.999 && (alive ?? WEB_SOCKETS) === WEB_SOCKETS;
    return {
      Host: host.name,
      'Capacity/s': capacity,
      Goodput: formatPercent(goodput / capacity),
      'Critical served': formatPercent(servedShare),
      'Critical p99 ms': p99Ms,
      'Holds 90% and 99.9%': holds ? 'yes' : 'no',
      ...(notes && { Notes: notes }),
    };
  });
}

const names = chosen(HOSTS.map((host) => host.name));
const rows = [];
for (const host of HOSTS.filter(({ name }) => names.includes(name)).slice(0, short ? 2 : undefined)) {
  if (host.installed) rows.push(await measure(host));
  else console.error(`Skipped ${host.name}. To install it, run: ${INSTALL_COMMAND}`);
}
const complete = rows.length === HOSTS.length && !process.env.HOST_WORK;
publishTable('hosts', 'At three times capacity, under the preload', rows, { complete });
