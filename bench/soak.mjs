// Changing load with aborts, reloads, Redis restarts and a dead collector. It exits with 1 if anything broke or leaked.
// node bench/soak.mjs [--short] [--dry] [--minutes=10]
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { keepReloading, policyOf, restartRedisWithin, startDeadCollector } from './soak/faults.mjs';
import { playRound, unservedAtRest } from './soak/traffic.mjs';
import { formatNumber } from './support/load.mjs';
import { short } from './support/measure.mjs';
import { publishTable } from './support/publish.mjs';
import { startServer } from './support/server.mjs';
import { importSource } from './support/source.mjs';

const minutes = Number(process.argv.find((argument) => argument.startsWith('--minutes='))?.split('=')[1] ?? 10);
if (!(minutes >= 1.5 && minutes <= 1440)) throw new RangeError('--minutes must be from 1.5 to 1440');
const [ROUNDS, ROUND_MS] = short ? [3, 3000] : [Math.round(minutes * 2), 30_000];
// Reconnections, exports and polls may be under way at one count and not at another.
const SLACK = 6;
// The compiler is still adding code throughout a short run.
const HEAP_SLACK_MB = short ? 3 : 1.5;
const DRAIN_MS = 60_000;

const { findRedis, freePort, startRedis } = await importSource('../test/support/redis.ts');
const program = findRedis('the soak');
if (!program) process.exit(0);

async function ask({ child }, question) {
  child.send(question);
  return (await once(child, 'message', { signal: AbortSignal.timeout(30_000) }))[0];
}

const slotsOf = ({ inFlight, queued, gates }) =>
  gates.reduce((sum, gate) => sum + gate.inFlight + gate.queued, inFlight + queued);

/** What the service still holds once its work has ended. */
async function inspectAtRest(server) {
  const untilMs = performance.now() + DRAIN_MS;
  let snapshot;
  do {
    await sleep(200);
    snapshot = await ask(server, 'snapshot');
  } while (slotsOf(snapshot) > 0 && performance.now() < untilMs);
  const faults = Object.values(snapshot.faults).reduce((sum, count) => sum + count, 0);
  const holdings = await ask(server, 'holdings');
  return { slots: slotsOf(snapshot), faults, ...holdings, unserved: await unservedAtRest(server.url) };
}

/** Scrapes as Prometheus would, and notes each policy that took effect. */
function keepScraping(adminPort, versions) {
  const get = (path) => fetch(`http://127.0.0.1:${adminPort}${path}`);
  const timer = setInterval(async () => {
    await (await get('/metrics')).text();
    versions.add((await (await get('/status')).json()).policy.version);
  }, 500);
  return () => clearInterval(timer);
}

async function soak(redis, collector) {
  const settings = { redisUrl: redis.url, adminPort: await freePort() };
  const server = await startServer(new URL('soak/server.mjs', import.meta.url), {
    policy: policyOf(0, settings),
    nodeArgs: ['--expose-gc'],
    env: { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${collector.url}/v1/metrics`, OTEL_METRIC_EXPORT_INTERVAL: '1000' },
  });
  const onCrash = () => {
    console.error(`The service crashed:\n${server.output().slice(-4000)}`);
    process.exit(1);
  };
  server.child.once('exit', onCrash);
  const versions = new Set();
  const stops = [keepReloading(server.policyFile, settings), keepScraping(settings.adminPort, versions)];
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [traffic] = await Promise.all([playRound(server.url, round, ROUND_MS), restartRedisWithin(redis, ROUND_MS)]);
    rounds.push({ ...traffic, ...(await inspectAtRest(server)) });
    const figures = Object.entries(rounds.at(-1)).map(([name, value]) => `${name} ${formatNumber(value)}`);
    console.error(`round ${round + 1} of ${ROUNDS}: ${figures.join(', ')}`);
  }
  for (const stop of stops) stop();
  await sleep(200);
  server.child.off('exit', onCrash);
  await server.stop();
  return { rounds, policies: versions.size, log: server.output() };
}

const redis = await startRedis(program);
// Also when the soak ends by a crash or a signal: stop() kills before it first waits.
process.once('exit', redis.stop);
const collector = await startDeadCollector();
const { rounds, policies, log } = await soak(redis, collector);
const redisCommands = await redis.call('info', 'commandstats');
await redis.stop();

const total = (name) => rounds.reduce((sum, round) => sum + round[name], 0);
const [warm, last] = [rounds[Math.floor(ROUNDS / 4)], rounds.at(-1)];
const none = (check, count) => [check, formatNumber(count), count === 0];
const some = (check, count) => [check, formatNumber(count), count > 0];
const flat = (check, name, slack) => [
  check,
  `${formatNumber(warm[name])} → ${formatNumber(last[name])}`,
  last[name] <= warm[name] + slack,
];
const checks = [
  some('Requests', total('requests')),
  some('Refused', total('refused')),
  some('Aborted by their clients', total('aborted')),
  some('Reloads that took effect', policies - 1),
  some('Exports to the dead collector', collector.contacts()),
  some(
    'Scripts that Redis ran after its last restart',
    Number(/cmdstat_eval\w*:calls=(\d+)/.exec(redisCommands)?.[1] ?? 0),
  ),
  none('Unanswered or failed', total('unanswered')),
  none('Not served once the load had ended', total('unserved')),
  none('Faults inside the agent', last.faults),
  none('Slots held at rest', total('slots')),
  flat('Descriptors, once warm and at the end', 'descriptors', SLACK),
  flat('Pending timers', 'timers', SLACK),
  flat('Heap after collection, MB', 'heapMb', HEAP_SLACK_MB),
];
const rows = checks.map(([Check, Result, passed]) => ({ Check, Result, Passed: passed ? 'yes' : 'NO' }));
const title = `${ROUNDS} rounds of ${ROUND_MS / 1000} s, each with a Redis restart, and no crash`;
publishTable('soak', title, rows, { complete: minutes >= 10 });
if (checks.some(([, , passed]) => !passed)) {
  console.error(`\nThe end of the service's log:\n${log.slice(-4000)}`);
  process.exitCode = 1;
}
