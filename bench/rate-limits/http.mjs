// CPU time per request over real sockets. The servers run side by side and take short turns, so drift hits all alike.
import { connect } from 'node:net';
import { median } from '../support/measure.mjs';
import { startServer, usageOf } from '../support/server.mjs';

const SERVER = new URL('server.mjs', import.meta.url);
const CONNECTIONS = 32;
const REQUEST = Buffer.from('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');

/** The shared load generator opens new connections for each run, which would outweigh a limiter in a short turn. */
function exchange(socket, endMs) {
  return new Promise((resolve, reject) => {
    socket.on('data', function onAnswer(answer) {
      if (answer.toString('latin1', 9, 12) !== '200') reject(new Error(`The server answered ${answer}`));
      else if (performance.now() < endMs) return socket.write(REQUEST);
      socket.off('data', onAnswer);
      resolve();
    });
    socket.write(REQUEST);
  });
}

async function microsecondsPerRequest(server, sockets, durationMs) {
  const before = await usageOf(server);
  const endMs = performance.now() + durationMs;
  await Promise.all(sockets.map((socket) => exchange(socket, endMs)));
  const after = await usageOf(server);
  return (after.cpuUs - before.cpuUs) / (after.requests - before.requests);
}

/** Gives the `bare` host's microseconds, and those `added` by its usual limiter, the agent, and each of `limits`. */
export async function compareOverHttp(host, limits, { warmupMs, turnMs, turns }) {
  const policyOf = (options) => ({ limits: [{ allow: '1000000000/min', per: 'ip', ...options }] });
  const setups = {
    bare: { args: [host] },
    peer: { args: [host, 'peer'] },
    agent: { args: [host], agent: true },
    ...Object.fromEntries(
      Object.entries(limits).map(([name, options]) => [name, { args: [host], policy: policyOf(options) }]),
    ),
  };
  const stops = [];
  try {
    const contenders = {};
    for (const [name, setup] of Object.entries(setups)) {
      const server = await startServer(SERVER, setup);
      const sockets = Array.from({ length: CONNECTIONS }, () => connect(server.port, '127.0.0.1'));
      stops.push(() => (sockets.forEach((socket) => socket.destroy()), server.stop()));
      await microsecondsPerRequest(server, sockets, warmupMs);
      contenders[name] = () => microsecondsPerRequest(server, sockets, turnMs);
    }
    const names = Object.keys(contenders);
    const rounds = [];
    for (let turn = 0; turn < turns; turn++) {
      const round = {};
      for (const name of turn % 2 === 0 ? names : names.toReversed()) round[name] = await contenders[name]();
      rounds.push(round);
    }
    // Each is compared with the bare turn of its own round, since the machine's speed drifts by more than they differ.
    const added = names.map((name) => [name, median(rounds.map((round) => round[name] - round.bare))]);
    return { bare: median(rounds.map(({ bare }) => bare)), added: Object.fromEntries(added) };
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }
}
