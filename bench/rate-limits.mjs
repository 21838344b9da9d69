// Rate limits beside their peers: node bench/rate-limits.mjs [memory] [flood] [redis] [express] [fastify] [--short]
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { compareOverHttp } from './rate-limits/http.mjs';
import { chosen, median, printTable, short } from './support/measure.mjs';
import { importSource, root } from './support/source.mjs';

const PEER = 'rate-limiter-flexible';
const ALGORITHMS = short
  ? ['token-bucket']
  : ['token-bucket', 'leaky-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'];

async function inChild(script, ...args) {
  const file = fileURLToPath(new URL(`rate-limits/${script}`, import.meta.url));
  return JSON.parse((await promisify(execFile)(process.execPath, ['--expose-gc', file, ...args])).stdout);
}

/** Decisions a second, with how many times the peer's that is. */
function beside(perSecond, peer) {
  const figure = perSecond >= 1e6 ? `${(perSecond / 1e6).toFixed(2)} M` : `${Math.round(perSecond / 1000)} k`;
  return perSecond === peer ? figure : `${figure} (${(perSecond / peer).toFixed(1)}x)`;
}

async function memory() {
  const rows = [];
  let peer;
  for (const contender of [PEER, ...ALGORITHMS]) {
    const figures = await inChild('memory.mjs', contender, 'compare', short ? 1 : 3);
    peer ??= figures;
    rows.push({
      Limiter: contender,
      'Allowed, quota 5': beside(figures.small, peer.small),
      'Allowed, quota 1,000': beside(figures.large, peer.large),
      Refused: beside(figures.refused, peer.refused),
      'Bytes a key, quota 5': Math.round(figures.bytesPerKey),
    });
  }
  printTable('In memory: decisions a second on 100,000 keys', rows);
}

async function flood() {
  const keys = short ? 1_000_000 : 10_000_000;
  const rows = [];
  for (const algorithm of ALGORITHMS) {
    const { bytes, peakRssBytes, perSecond, stillBlocked } = await inChild('memory.mjs', algorithm, 'flood', keys);
    rows.push({
      Algorithm: algorithm,
      'MiB held': bytes / 2 ** 20,
      'Peak RSS, MiB': Math.round(peakRssBytes / 2 ** 20),
      'New keys a second': beside(perSecond, perSecond),
      'A blocked key': stillBlocked ? 'stays blocked' : 'WAS FORGOTTEN',
    });
  }
  printTable(`${keys.toLocaleString('en')} distinct keys, under a cap of 64 MiB`, rows);
}

async function redis() {
  const { findRedis, startRedis } = await importSource('../test/support/redis.ts');
  const program = findRedis('the Redis benchmark');
  if (!program) return;
  const server = await startRedis(program);
  const [hotMs, coldKeys] = short ? [150, 20_000] : [500, 1_000_000];
  const rows = [];
  let peer;
  try {
    for (const contender of [PEER, ...ALGORITHMS]) {
      const hot = await inChild('redis.mjs', contender, 'hot', server.url, hotMs);
      const spent = await inChild('redis.mjs', contender, 'spent', server.url, hotMs);
      const cold = await inChild('redis.mjs', contender, 'cold', server.url, coldKeys);
      peer ??= { hot, spent, cold };
      rows.push({
        Limiter: contender,
        'Hot key': beside(hot.perSecond, peer.hot.perSecond),
        'Decisions a command': hot.perCommand,
        'Hot key, over quota': beside(spent.perSecond, peer.spent.perSecond),
        [`${coldKeys.toLocaleString('en')} cold keys`]: beside(cold.perSecond, peer.cold.perSecond),
      });
    }
  } finally {
    await server.stop();
  }
  printTable('Through Redis: decisions a second, from 100 callers at once', rows);
}

async function overHttp(host, peer) {
  const plan = short ? { warmupMs: 800, turnMs: 50, turns: 9 } : { warmupMs: 3000, turnMs: 100, turns: 15 };
  // New processes each round, since two processes of one program differ by a few percent.
  const rounds = [];
  for (let round = 0; round < (short ? 1 : 3); round++) rounds.push(await compareOverHttp(host, ALGORITHMS, plan));
  const over = (base, name) => median(rounds.map((figures) => figures[name] - figures[base]));
  const rows = ['peer', 'agent', ...ALGORITHMS].map((name) => ({
    Limiter: { peer, agent: 'the agent, with no limit' }[name] ?? name,
    'Added µs': over('bare', name).toFixed(1),
    'Of the peer': `${Math.round((100 * over('bare', name)) / over('bare', 'peer'))}%`,
    'µs beyond the agent': ALGORITHMS.includes(name) ? over('agent', name).toFixed(1) : '',
  }));
  const bareUs = median(rounds.map(({ bare }) => bare)).toFixed(1);
  printTable(`Over HTTP: CPU time added to ${host}'s ${bareUs} µs a request`, rows);
}

const express = () => overHttp('express', 'express-rate-limit');
const fastify = () => overHttp('fastify', '@fastify/rate-limit');

process.chdir(root);
const parts = { memory, flood, redis, ...(!short && { express }), fastify };
for (const name of chosen(Object.keys(parts))) await parts[name]();
