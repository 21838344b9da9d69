// CPU time per request over real sockets. The servers run side by side and take short turns, so drift hits all alike.
import { once } from 'node:events';
import { measureThroughput } from '../support/load.mjs';
import { alternate } from '../support/measure.mjs';
import { startServer } from '../support/server.mjs';

const SERVER = new URL('server.mjs', import.meta.url);
const CONNECTIONS = 32;

async function usage({ child }) {
  child.send('usage');
  return (await once(child, 'message'))[0];
}

async function microsecondsPerRequest(server, durationMs) {
  const before = await usage(server);
  const { refused, failed } = await measureThroughput({ url: server.url, connections: CONNECTIONS, durationMs });
  if (refused + failed > 0) throw new Error(`${refused} requests were refused and ${failed} failed.`);
  const after = await usage(server);
  return (after.cpuUs - before.cpuUs) / (after.requests - before.requests);
}

/** Gives `{ name: microseconds }` for the bare host, its usual limiter, and the agent with each of `algorithms`. */
export async function compareOverHttp(host, algorithms, { warmupMs, turnMs, turns }) {
  const policyOf = (algorithm) => ({ limits: [{ allow: '1000000000/min', per: 'ip', algorithm }] });
  const setups = {
    bare: { args: [host] },
    peer: { args: [host, 'peer'] },
    agent: { args: [host], agent: true },
    ...Object.fromEntries(algorithms.map((algorithm) => [algorithm, { args: [host], policy: policyOf(algorithm) }])),
  };
  const servers = [];
  try {
    const contenders = {};
    for (const [name, setup] of Object.entries(setups)) {
      const server = await startServer(SERVER, setup);
      servers.push(server);
      await microsecondsPerRequest(server, warmupMs);
      contenders[name] = () => microsecondsPerRequest(server, turnMs);
    }
    return await alternate(contenders, turns);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}
