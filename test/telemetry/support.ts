import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { DURATION_BOUNDS_MS } from '../../src/engine/snapshot.ts';
import { root, scratch, startApp } from '../support/process.ts';

/** Retries `check` until it passes. The limit is far above what a calm machine needs. */
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

export const here = (...path) => join(root, 'test/telemetry', ...path);

/** Under CI=true, what is missing fails the run. Elsewhere it says what is skipped. */
export function skipWithout(what, suites) {
  if (process.env.CI === 'true') throw new Error(`${suites} need ${what}`);
  process.stderr.write(`Skipping ${suites}: they need ${what}\n`);
  return false;
}

/** Installs the package in a folder beside this file, unless its lockfile is installed already. */
export function installPackages(folder, suites) {
  const lock = readFileSync(here(folder, 'package-lock.json'), 'utf8');
  const mark = here(folder, 'node_modules/.installed');
  if (existsSync(mark) && readFileSync(mark, 'utf8') === lock) return true;
  const command = 'npm ci --ignore-scripts --omit=optional --no-audit --no-fund';
  try {
    execSync(command, { cwd: here(folder), stdio: 'pipe' });
  } catch (error) {
    return skipWithout(`"${command}" to succeed in test/telemetry/${folder}. ${error.message}`, suites);
  }
  writeFileSync(mark, lock);
  return true;
}

/** Starts an app with an admin port, and adds `admin` (its URL), `status()` and `metrics()`. */
export async function startWithAdmin(file = here('apps/service.cjs'), { policy, ...options } = {}) {
  const app = await startApp(file, { policy: { admin: { port: 0 }, ...policy }, ...options });
  const [, admin] = await app.printed(/live page at (\S+)\/,/);
  const status = async (query = '') => (await fetch(`${admin}/status${query}`)).json();
  return { ...app, admin, status, metrics: async () => (await fetch(`${admin}/metrics`)).text() };
}

/** One request on its own connection, with a path and headers that `fetch` would tidy or refuse. */
export async function send(url, options = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** The sum of a scrape's samples of `name` whose labels include all of `parts`. */
export function scraped(metrics, name, ...parts) {
  const lines = metrics.split('\n').filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `));
  const fitting = lines.filter((line) => parts.every((part) => line.includes(part)));
  return fitting.reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

/** An HTTP server that keeps what it is sent, until the test ends. */
export async function startReceiver(answer = (response) => response.end('{}')) {
  const received = [];
  const server = createServer(async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (body) received.push({ path: incoming.url, headers: incoming.headers, body });
    answer(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}`, received };
}

/** Runs a real Prometheus until the test ends. */
export async function startPrometheus(program, config, port) {
  const folder = scratch({ 'prometheus.yaml': JSON.stringify(config) });
  const child = spawn(program, ['--config.file=prometheus.yaml', `--web.listen-address=127.0.0.1:${port}`], {
    cwd: folder,
  });
  const exited = once(child, 'close');
  let output = '';
  child.stderr.on('data', (part) => (output += part));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  await Promise.race([
    eventually(() => output.includes('Server is ready') || Promise.reject(new Error(output))),
    exited.then(() => output.includes('Server is ready') || Promise.reject(new Error(output))),
  ]);
  return async (path, parameters = {}) => {
    const answer = await (
      await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    if (answer.status !== 'success') throw new Error(`${answer.error}, in ${JSON.stringify(parameters)}`);
    return answer.data;
  };
}

/** Buckets with the given counts, by their upper bounds. */
export function buckets(counts = {}) {
  return [...DURATION_BOUNDS_MS, Infinity].map((boundMs) => counts[boundMs] ?? 0);
}

export function traffic(changes = {}) {
  const counts = { offered: 0, admitted: 0, delayed: 0, degraded: 0, completed: 0, waitMs: 0, latencyMs: 0 };
  const spreads = { refused: {}, shadowRefused: {}, waitBuckets: buckets(), latencyBuckets: buckets() };
  return { route: 'GET /', kind: 'request', priority: 'normal', ...counts, ...spreads, ...changes };
}

/** A full pool, most of which goes to reports. */
export function pool(changes = {}) {
  const routes = [
    { route: '/reports/sales', share: 0.61, usedMs: 6100 },
    { route: '/pay', share: 0.2, usedMs: 2000 },
  ];
  const use = { size: 10, limit: 10, inUse: 10, queued: 4, queuedAtDoor: 7, usedMs: 10_000 };
  return { name: 'postgres db:5432/shop', kind: 'pool', ...use, routes, ...changes };
}

export function snapshot(changes = {}) {
  const engine = { mode: 'enforce', controller: 'aimd', inFlight: 0, queued: 0, signals: [], gates: [], traffic: [] };
  return { ...engine, resources: [], policy: { version: 'v1' }, faults: {}, ...changes };
}

export function recordingReporter() {
  const lines = [];
  const faults = [];
  return { lines, faults, log: (_level, _event, message) => lines.push(message), fault: (stage) => faults.push(stage) };
}
