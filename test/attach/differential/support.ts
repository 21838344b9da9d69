import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, vi } from 'vitest';
import { Agent } from '../../../src/agent.ts';
import { loadPolicy } from '../../../src/config/load.ts';
import { Dispatcher } from '../../../src/loop/dispatcher.ts';
import { exclude } from '../../../src/platform/own-servers.ts';

/** Longer than it takes all that a client has sent to be read, since client and server share one loop. */
const WAIT_TURNS = 12;

export async function turns(count) {
  for (let turn = 0; turn < count; turn++) await nextTurn();
}

function forceWaits() {
  const agent = new Agent(loadPolicy({ queue: { maxWait: '50s' }, log: { level: 'silent' } }));
  agent.attach(false);
  // Nothing that is observed takes the fast path.
  agent.activate();
  agent.engine.observe(() => {});
  const { wake } = Dispatcher.prototype;
  let waking = false;
  vi.spyOn(Dispatcher.prototype, 'mayRunInline').mockReturnValue(false);
  vi.spyOn(Dispatcher.prototype, 'wake').mockImplementation(async function () {
    if (waking) return;
    waking = true;
    await turns(WAIT_TURNS);
    waking = false;
    wake.call(this);
  });
  onTestFinished(() => {
    vi.restoreAllMocks();
    agent.stop();
  });
  return agent;
}

/** Plays a script on one connection. Returns what the app logged and what the client saw. */
async function observe({ createServer, play }, script, agent, bare) {
  const app = { started: [], events: {} };
  const server = createServer(script, app);
  if (bare) exclude(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const socket = connect({ port: server.address().port, host: '127.0.0.1', noDelay: true, allowHalfOpen: true });
  const [[accepted]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')]);
  socket.on('error', () => {});
  const client = await play(script, socket);
  // Node 20 leaves the socket of a session that closed gracefully open.
  for (let quiet = 0; quiet < WAIT_TURNS && !accepted.closed; await turns(1)) {
    quiet = agent.engine.hasWaiters ? 0 : quiet + 1;
  }
  await turns(4);
  socket.destroy();
  accepted.destroy();
  server.close();
  return structuredClone({ app, client });
}

/** `DIFFERENTIAL_SEED` and `DIFFERENTIAL_RUNS` widen the search. */
export async function compare(protocol, scripts) {
  const agent = forceWaits();
  let started = 0;
  const same = fc.asyncProperty(scripts, async (script) => {
    const bare = await observe(protocol, script, agent, true);
    expect(await observe(protocol, script, agent, false)).toEqual(bare);
    started += bare.app.started.length;
  });
  const { DIFFERENTIAL_SEED = 13, DIFFERENTIAL_RUNS = 400 } = process.env;
  await fc.assert(same, { seed: Number(DIFFERENTIAL_SEED), numRuns: Number(DIFFERENTIAL_RUNS), timeout: 1000 });

  const { traffic, faults, queued } = agent.snapshot();
  const total = (count) => traffic.reduce((sum, row) => sum + row[count], 0);
  expect(started).toBeGreaterThan(Number(DIFFERENTIAL_RUNS));
  expect(total('admitted')).toBeGreaterThanOrEqual(started);
  expect({ faults, queued, delayed: total('delayed') }).toEqual({ faults: {}, queued: 0, delayed: total('admitted') });
}

/** Logs an emitter's events in order. Chunks are joined, since the network may split them anywhere. */
export function logEvents(log, emitter, names, label = '') {
  for (const name of names) {
    emitter.on(name, (value) => {
      if (name !== 'data') log.push([label + name, value?.code ?? (name === 'trailers' ? { ...value } : undefined)]);
      else if (log.at(-1)?.[0] === 'data') log.at(-1)[1] += value;
      else log.push(['data', String(value)]);
    });
  }
}
