import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const RELOAD_EVERY_MS = 1500;

/** Each `edition` differs in its controller, its rules and its quotas. */
export function policyOf(edition, { redisUrl, adminPort }) {
  const algorithms = ['token-bucket', 'leaky-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'];
  return {
    controller: edition % 4 < 2 ? 'aimd' : 'pid',
    caller: { header: 'x-api-key' },
    routes: [
      { match: '/pool/critical', priority: 'critical' },
      { match: '/pool/low', priority: 'low', whenBusy: ['reject', 'delay', 'degrade'][edition % 3] },
      { match: '/upload', maxConcurrency: 2 + (edition % 3) },
      { match: `/edition-${edition}/**`, maxConcurrency: 1 },
    ],
    limits: [
      { name: 'fleet', match: '/limited/**', allow: `${30 + (edition % 7)}/s`, shared: true },
      { name: 'caller', match: '/limited/**', allow: '2/s', per: 'caller', algorithm: algorithms[edition % 5] },
    ],
    redis: redisUrl,
    admin: { port: adminPort },
  };
}

/** Replaces the policy file until the function it gives is called. Every fifth edition is cut short, so invalid. */
export function keepReloading(file, settings) {
  let edition = 0;
  const timer = setInterval(() => {
    const text = JSON.stringify(policyOf(++edition, settings));
    writeFileSync(`${file}.new`, edition % 5 === 0 ? text.slice(0, 40) : text);
    renameSync(`${file}.new`, file);
  }, RELOAD_EVERY_MS);
  return () => clearInterval(timer);
}

/** A collector that never answers: it hangs on one export and resets the next. */
export async function startDeadCollector() {
  let contacts = 0;
  const server = createServer((socket) => {
    socket.unref().on('error', () => {});
    if (contacts++ % 2 === 0) socket.resume();
    else socket.resetAndDestroy();
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, contacts: () => contacts };
}

export async function restartRedisWithin(redis, durationMs) {
  await sleep(durationMs / 5);
  await redis.kill();
  await sleep(durationMs / 8);
  await redis.restart();
}
