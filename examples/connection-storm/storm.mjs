// 5,000 devices attach at once and retry on failure: first without a pace, then with the one in spillway.yaml.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { AT_A_TIME, REGISTER_MS } from './registry.mjs';

const DEVICES = 5000;
const GIVE_UP_MS = 20_000;
const IDEAL_MS = (DEVICES / AT_A_TIME) * REGISTER_MS;

/** Resolves with the socket once the gateway has given it a session, or with nothing. */
function tryToAttach(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1').setTimeout(GIVE_UP_MS, () => socket.destroy());
    socket.once('data', () => resolve(socket));
    socket.on('error', () => {}).on('close', () => resolve());
  });
}

async function storm(mode) {
  const gateway = fork('server.mjs', {
    cwd: fileURLToPath(new URL('.', import.meta.url)),
    execArgv: ['--require', 'spillway/register'],
    env: { ...process.env, SPILLWAY_MODE: mode, SPILLWAY_POLICY: 'spillway.yaml' },
  });
  const [port] = await once(gateway, 'message');
  const signal = AbortSignal.timeout(GIVE_UP_MS);
  const attached = [];
  let attempts = 0;

  async function device() {
    while (!signal.aborted) {
      attempts++;
      const socket = await tryToAttach(port);
      if (socket) return attached.push(socket);
      await sleep(100 + Math.random() * 400);
    }
  }
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: DEVICES }, device));
  const elapsedMs = performance.now() - startedAt;

  gateway.send('report');
  const [registry] = await once(gateway, 'message');
  gateway.disconnect();
  await once(gateway, 'exit');
  for (const socket of attached) socket.destroy();
  return {
    attached: attached.length,
    attempts,
    'backend failures': registry.failures,
    'backend peak': registry.peak,
    'backend calls': registry.calls,
    seconds: Number((elapsedMs / 1000).toFixed(2)),
    'over ideal': Number((elapsedMs / IDEAL_MS).toFixed(2)),
  };
}

console.log(`${DEVICES} devices, and a backend that fails above ${AT_A_TIME} at a time. Ideal: ${IDEAL_MS / 1000} s.`);
console.table({ unpaced: await storm('off'), paced: await storm('enforce') });
