// Real Redis servers on loopback. Nothing here needs vitest, so benchmarks use it too.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { findProgram } from './programs.ts';

/** The path of redis-server, or undefined after saying that `suites` are skipped. */
export function findRedis(suites) {
  return findProgram('redis-server', { suites });
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * Starts a server, and gives `{ port, url, call(...command), pause(), resume(), kill(), restart(), stop() }`.
 * `config` is more lines of configuration, or a function from the port to them. The caller must `stop()` it.
 */
export async function startRedis(program, { config = [], args = [], port, password } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-redis-'));
  const file = join(folder, 'redis.conf');
  let child;
  let exited;

  async function launch() {
    child = spawn(program, [file, ...args], { cwd: folder });
    exited = once(child, 'close');
    let output = '';
    child.stdout.on('data', (part) => (output += part));
    child.stderr.on('data', (part) => (output += part));
    while (!/Ready to accept|\+monitor/.test(output)) {
      if (child.exitCode !== null) throw new Error(`${program} did not start:\n${output}`);
      await sleep(5);
    }
  }
  async function kill() {
    child.kill('SIGKILL');
    await exited;
  }
  // Another test can take a free port before the server binds it.
  for (let tries = port ? 1 : 3; ; tries--) {
    const chosen = port ?? (await freePort());
    const lines = typeof config === 'function' ? await config(chosen) : config;
    const auth = password ? [`requirepass "${password}"`] : [];
    writeFileSync(file, ['bind 127.0.0.1', `port ${chosen}`, 'save ""', ...auth, ...lines].join('\n'));
    try {
      await launch();
      port = chosen;
      break;
    } catch (error) {
      if (tries === 1) throw error;
    }
  }
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    async call(...command) {
      const client = new Redis({
        host: '127.0.0.1',
        port,
        password,
        protocol: 2,
        retryStrategy: null,
        enableReadyCheck: false,
      });
      try {
        return await client.on('error', () => {}).call(...command);
      } finally {
        client.disconnect();
      }
    },
    pause: () => child.kill('SIGSTOP'),
    resume: () => child.kill('SIGCONT'),
    kill,
    restart: launch,
    async stop() {
      await kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Three masters. `settings` is the policy's `redis` section for them. */
export async function startRedisCluster(program) {
  const nodes = [];
  const busPorts = [];
  for (let index = 0; index < 3; index++) {
    const config = async () => ['cluster-enabled yes', `cluster-port ${(busPorts[index] = await freePort())}`];
    nodes.push(await startRedis(program, { config }));
    await nodes[index].call('cluster', 'addslotsrange', index * 5462, Math.min(16383, index * 5462 + 5461));
    for (let other = 0; other < index; other++) {
      await nodes[index].call('cluster', 'meet', '127.0.0.1', nodes[other].port, busPorts[other]);
    }
  }
  for (const node of nodes) await until(async () => (await node.call('cluster', 'info')).includes('cluster_state:ok'));
  return {
    nodes,
    settings: { url: nodes[0].url, cluster: true },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}

/** A master, its replica and a Sentinel that promotes the replica soon after the master dies. */
export async function startRedisSentinel(program) {
  const master = await startRedis(program, { config: ['repl-diskless-sync-delay 0'] });
  const replica = await startRedis(program, { config: [`replicaof 127.0.0.1 ${master.port}`] });
  await until(async () => (await replica.call('info', 'replication')).includes('master_link_status:up'));
  const config = [
    `sentinel monitor main 127.0.0.1 ${master.port} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
  ];
  const sentinel = await startRedis(program, { config, args: ['--sentinel'] });
  await until(async () => (await sentinel.call('sentinel', 'replicas', 'main')).flat().includes('ok'));
  const stop = () => Promise.all([master, replica, sentinel].map((server) => server.stop()));
  return { master, replica, settings: { url: sentinel.url, sentinel: { name: 'main' } }, stop };
}

async function until(holds) {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries === 1000) throw new Error(`Redis never came to ${holds}`);
    await sleep(30);
  }
}
