import { setTimeout as sleep } from 'node:timers/promises';
import { formatPercent, measureThroughput, runPhases } from '../support/load.mjs';
import { short } from '../support/measure.mjs';
import { publishTable } from '../support/publish.mjs';
import { usageOf, withServer } from '../support/server.mjs';

const WORKER = new URL('worker.mjs', import.meta.url);
const PAGE = { page: 'docs/priorities.md' };
const REQUESTS_SHARE = 0.6;
const [CALM_MS, ONSET_MS, MEASURE_MS] = short ? [200, 300, 500] : [1000, 1500, 5000];
const CASES = [
  { resource: 'The loop', timing: 'at-once', title: 'The loop, at once' },
  { resource: 'The loop', timing: 'after-await', title: 'The loop, after an await' },
  { resource: 'A pg pool', timing: 'at-once', title: 'A pg pool' },
];

async function jobsPerSecond(server, afterMs, durationMs) {
  await sleep(afterMs);
  const before = await usageOf(server);
  await sleep(durationMs);
  const after = await usageOf(server);
  return (1000 * (after.done - before.done)) / (after.atMs - before.atMs);
}

/** What the service does each second with no agent, when it has only requests, or only jobs. */
function capacities(env, timing) {
  return withServer(WORKER, { env, args: ['unmarked', timing] }, async (server) => {
    const load = { url: server.url, connections: 20, warmupMs: CALM_MS / 2, durationMs: CALM_MS };
    const { servedPerSecond } = await measureThroughput(load);
    server.child.send('run');
    return { requests: servedPerSecond, jobs: await jobsPerSecond(server, CALM_MS / 2, CALM_MS) };
  });
}

/** The queue is resumed once requests are flowing, and they count from then on. */
function share(options, capacity) {
  return withServer(WORKER, options, async (server) => {
    const ratePerSecond = REQUESTS_SHARE * capacity.requests;
    const phases = [CALM_MS, ONSET_MS + MEASURE_MS].map((durationMs) => ({ ratePerSecond, durationMs }));
    const [[, requests], jobs] = await Promise.all([
      runPhases({ url: server.url, timeoutMs: short ? 500 : 2000 }, phases),
      jobsPerSecond(server, CALM_MS + ONSET_MS, MEASURE_MS),
      sleep(CALM_MS).then(() => server.child.send('run')),
    ]);
    const left = 1 - requests.offered / ((ONSET_MS + MEASURE_MS) / 1000) / capacity.requests;
    return {
      'Requests served': `${requests.served} of ${requests.offered}`,
      Refused: requests.refused,
      'p50 ms': requests.p50Ms,
      'p99 ms': requests.p99Ms,
      'Jobs failed': (await usageOf(server)).failed,
      'Jobs, of the rest': formatPercent(jobs / capacity.jobs / left),
    };
  });
}

export async function markedJobs({ resources }) {
  const rows = [];
  for (const { resource, timing, title } of short ? CASES.slice(-1) : CASES) {
    const env = resources[resource];
    const figures = await share({ env, agent: true, args: ['marked', timing] }, await capacities(env, timing));
    rows.push({ 'Work uses': title, ...figures });
  }
  publishTable('priorities-jobs', 'Requests at 60% of capacity, and a BullMQ backlog under `background()`', rows, PAGE);
}

export async function unmarkedJobs({ resources }) {
  const rows = [];
  for (const { resource, timing, title } of short ? [] : CASES) {
    const env = resources[resource];
    const capacity = await capacities(env, timing);
    for (const agent of [false, true]) {
      const figures = await share({ env, agent, args: ['unmarked', timing] }, capacity);
      rows.push({ 'Work uses': title, Agent: agent ? 'Spillway' : 'None', ...figures });
    }
  }
  if (rows.length > 0) publishTable('priorities-unmarked', 'The same without `background()`', rows, PAGE);
}
