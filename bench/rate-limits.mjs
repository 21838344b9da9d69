// Rate limits beside their peers: node bench/rate-limits.mjs [memory] [flood] [redis] [express] [fastify] [--short]
// A full run puts its tables in docs/rate-limits.md, unless it is --dry.
import { compareOverHttp } from './rate-limits/http.mjs';
import { takeTurns } from './rate-limits/turns.mjs';
import { chosen, median, short } from './support/measure.mjs';
import { publishTable } from './support/publish.mjs';
import { importSource, root } from './support/source.mjs';

const PEER = 'rate-limiter-flexible';
const { ALGORITHMS: ALL } = await importSource('rate/quota.ts');
const ALGORITHMS = short ? ALL.slice(0, 1) : ALL;
const CONTENDERS = [PEER, ...ALGORITHMS];

const publish = (name, title, rows) => publishTable(name, title, rows, { page: 'docs/rate-limits.md' });
const rate = (perSecond) =>
  perSecond >= 1e6 ? `${(perSecond / 1e6).toFixed(2)} M` : `${Math.round(perSecond / 1000)} k`;

/** A row for each contender: for each of `{ workload: heading }`, its rate, and how many times the peer's that is. */
function besidePeer(figures, headings) {
  return CONTENDERS.map((name) => {
    const cells = Object.entries(headings).map(([workload, heading]) => {
      const { [name]: own, [PEER]: peer } = figures[workload];
      return [heading, name === PEER ? rate(own) : `${rate(own)} (${(own / peer).toFixed(1)}x)`];
    });
    return { Limiter: name, ...Object.fromEntries(cells) };
  });
}

async function memory() {
  const headings = { small: 'Allowed, quota 5', large: 'Allowed, quota 1,000', refused: 'Refused', logins: 'Logins' };
  const figures = await takeTurns('memory.mjs', CONTENDERS, [], Object.keys(headings), short ? 1 : 5);
  const { bytesPerKey } = await takeTurns('memory.mjs', CONTENDERS, [], ['bytesPerKey'], 1);
  const rows = besidePeer(figures, headings).map((row) => ({
    ...row,
    'Bytes a key': Math.round(bytesPerKey[row.Limiter]),
  }));
  publish('memory', 'Decisions a second on 100,000 keys', rows);
}

async function flood() {
  const keys = short ? 1_000_000 : 5_000_000;
  const rows = [];
  for (const name of ALGORITHMS) {
    const { flood: figures } = await takeTurns('memory.mjs', [name], [keys], ['flood'], 1, { warm: false });
    const { bytes, peakRssBytes, newPerSecond, forgotten } = figures[name];
    rows.push({
      Algorithm: name,
      'MiB held': bytes / 2 ** 20,
      'Peak RSS, MiB': Math.round(peakRssBytes / 2 ** 20),
      'New keys a second': rate(newPerSecond),
      'A blocked key': forgotten ? 'WAS FORGOTTEN' : 'stays blocked',
    });
  }
  publish('flood', `${keys.toLocaleString('en')} distinct keys, under a cap of 64 MiB`, rows);
}

async function redis() {
  const { findRedis, startRedis } = await importSource('../test/support/redis.ts');
  const program = findRedis('the Redis benchmark');
  if (!program) return;
  const server = await startRedis(program);
  const headings = {
    hot: 'Hot key',
    hotLogins: 'Hot key, logins',
    spent: 'Hot key, over quota',
    cold: 'Cold keys',
    coldLogins: 'Cold keys, logins',
  };
  try {
    const [, version] = /redis_version:(\S+)/.exec(await server.call('info', 'server'));
    const args = [server.url, 300, short ? 10_000 : 150_000];
    const figures = await takeTurns('redis.mjs', CONTENDERS, args, Object.keys(headings), short ? 1 : 3);
    publish(
      'redis',
      `Decisions a second from 100 callers at once, through Redis ${version}`,
      besidePeer(figures, headings),
    );
  } finally {
    await server.stop();
  }
}

const OVER_HTTP = {
  'token-bucket': {},
  'sliding-log': { algorithm: 'sliding-log' },
  'failures, lock-out, except': { count: 'failures', blockFor: '15min', except: '/assets/**' },
};

async function overHttp(host, peer, sets) {
  const plan = short ? { warmupMs: 800, turnMs: 50, turns: 9 } : { warmupMs: 2000, turnMs: 100, turns: 11 };
  // New processes each time, since two processes of one program differ by a few percent.
  const runs = [];
  for (let set = 0; set < (short ? 1 : sets); set++) runs.push(await compareOverHttp(host, OVER_HTTP, plan));
  const added = (name) => median(runs.map((run) => run.added[name]));
  const rows = ['peer', 'agent', ...Object.keys(OVER_HTTP)].map((name) => ({
    Limiter: { peer, agent: 'the agent, with no limit' }[name] ?? name,
    'Added µs': added(name).toFixed(2),
    'Of the peer': `${Math.round((100 * added(name)) / added('peer'))}%`,
  }));
  publish(host, `CPU time added to ${host}'s ${median(runs.map(({ bare }) => bare)).toFixed(1)} µs a request`, rows);
}

const express = () => overHttp('express', 'express-rate-limit', 3);
const fastify = () => overHttp('fastify', '@fastify/rate-limit', 5);

process.chdir(root);
const parts = { memory, flood, redis, ...(!short && { express }), fastify };
for (const name of chosen(Object.keys(parts))) await parts[name]();
