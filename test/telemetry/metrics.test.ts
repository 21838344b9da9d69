import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as sdk from '@opentelemetry/sdk-metrics';
import { describe, expect, onTestFinished, test } from 'vitest';
import { quantileMs } from '../../src/telemetry/metrics/buckets.ts';
import { METRICS } from '../../src/telemetry/metrics/catalogue.ts';
import { bindInstruments } from '../../src/telemetry/metrics/instruments.ts';
import { measure } from '../../src/telemetry/metrics/measure.ts';
import { createPrometheusText } from '../../src/telemetry/metrics/prometheus.ts';
import { root, runNode, startApp } from '../support/process.ts';
import {
  buckets,
  eventually,
  here,
  installPackages,
  pool,
  recordingReporter,
  scraped,
  send,
  snapshot,
  traffic,
} from './support.ts';

const everything = snapshot({
  shedding: { reason: 'saturated', priority: 'low', gate: '/a' },
  signals: ['eventLoopLag', 'eventLoopUtilization', 'cpu', 'heap'].map((name) => ({ name, value: 10, target: 20 })),
  gates: [{ name: '/a', kind: 'route', limit: 14, inFlight: 3, queued: 2, routes: ['/a'] }],
  resources: [pool()],
  traffic: [
    traffic({
      offered: 9,
      admitted: 6,
      delayed: 2,
      degraded: 1,
      completed: 3,
      waitMs: 14,
      latencyMs: 160,
      refused: { saturated: 3 },
      shadowRefused: { 'rate-limit': 1 },
      waitBuckets: buckets({ 10: 2 }),
      latencyBuckets: buckets({ 50: 2, 100: 1 }),
    }),
  ],
  faults: { classify: 1 },
  quotas: {
    limits: [{ name: 'login', allowed: 5, refused: 2, shadowRefused: 1, keys: 1, evicted: 0 }],
    redis: { connected: false, commands: 4, errors: 1, fallbacks: 2 },
  },
  connections: {
    open: 3,
    waiting: 1,
    pacePerSecond: 100,
    accepted: 9,
    delayed: 2,
    waitMs: 30,
    abandoned: 1,
    refused: { 'max-connections': 4 },
    shadowDelayed: 0,
    shadowRefused: {},
  },
  outbound: [
    {
      name: 'db',
      breaker: { state: 'open', opens: 1 },
      throttle: { dropShare: 0.5 },
      pacing: 0,
      retries: { granted: 1, denied: 2 },
    },
  ],
});

function bound(read) {
  const exporter = new sdk.InMemoryMetricExporter(sdk.AggregationTemporality.CUMULATIVE);
  const reader = new sdk.PeriodicExportingMetricReader({ exporter, exportIntervalMillis: 3_600_000 });
  const provider = new sdk.MeterProvider({ readers: [reader] });
  onTestFinished(() => provider.shutdown());
  const reporter = recordingReporter();
  const instruments = bindInstruments(provider, () => measure(read()), reporter);
  async function collect() {
    const metrics = (await reader.collect()).resourceMetrics.scopeMetrics[0]?.metrics ?? [];
    return Object.fromEntries(metrics.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
  }
  return { instruments, collect, reporter };
}

test('every metric reaches a provider, and is in the manual with its kind and unit', async () => {
  const { instruments, collect } = bound(() => everything);
  instruments.tick();
  const collected = await collect();
  expect(Object.keys(collected).sort()).toEqual(
    Object.keys(METRICS)
      .map((name) => `spillway.${name}`)
      .sort(),
  );

  const manual = readFileSync(join(root, 'docs/metrics.md'), 'utf8');
  const rows = [
    ...manual.matchAll(/^\| `spillway\.(\S+)` +\| (counter|histogram|level|gauge) +\| `(\S+)` +\|([^|]*)\|/gm),
  ];
  const documented = rows.map(([, name, kind, unit, labels]) => [
    name,
    { kind, unit, labels: labels.match(/\w+/g) ?? [] },
  ]);
  const actual = Object.entries(METRICS).map(([name, { kind, unit }]) => {
    const labels = Object.keys(collected[`spillway.${name}`][0].attributes).map((key) => key.replace('spillway.', ''));
    return [name, { kind, unit, labels }];
  });
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(actual));
});

test('a scrape is in base units, marks shadow refusals, and has exact histograms', async () => {
  const text = await createPrometheusText(async () => measure(everything))();
  expect(scraped(text, 'spillway_event_loop_lag_seconds')).toBe(0.01);
  expect(scraped(text, 'spillway_pressure_ratio', 'signal="heap"')).toBe(0.5);
  expect(scraped(text, 'spillway_request_refused_total', 'shadow="false"', 'reason="saturated"')).toBe(3);
  expect(scraped(text, 'spillway_request_refused_total', 'shadow="true"', 'reason="rate-limit"')).toBe(1);
  const upTo = (le) => scraped(text, 'spillway_request_duration_seconds_bucket', `le="${le}"`);
  expect(['0.025', '0.05', '0.1', '+Inf'].map(upTo)).toEqual([0, 2, 3, 3]);
  expect(scraped(text, 'spillway_request_duration_seconds_sum')).toBe(0.16);
});

test('a scrape has each resource, and no series for a size, a limit or a time that it lacks', async () => {
  const routes = [{ route: '/a', share: 1, usedMs: 0 }];
  const resources = [
    pool({ limit: 8, inUse: 6 }),
    pool({ name: '/a', kind: 'inferred', size: undefined, limit: undefined, routes }),
  ];
  const text = await createPrometheusText(async () => measure(snapshot({ resources })))();
  const ofPool = (name, ...parts) =>
    scraped(text, `spillway_resource_${name}`, 'spillway_resource="postgres db:5432/shop"', 'kind="pool"', ...parts);
  const names = ['size', 'limit', 'active', 'queued', 'queued_at_door', 'time_seconds_total'];
  expect(names.map((name) => ofPool(name))).toEqual([10, 8, 6, 4, 7, 10]);
  expect(ofPool('route_time_seconds_total', 'route="/reports/sales"')).toBe(6.1);
  expect(text.match(/(?<=^spillway_resource_)\w+(?=.*"inferred")/gm)).toEqual(names.slice(2));
});

test("a provider's histogram has the engine's buckets and sum, and a sample of the same shape when busy", async () => {
  let current = everything;
  const { instruments, collect } = bound(() => current);
  const duration = async () => (await collect())['spillway.request.duration'][0].value;
  instruments.tick();
  instruments.tick();
  expect(await duration()).toMatchObject({
    sum: expect.closeTo(0.16),
    buckets: { counts: buckets({ 50: 2, 100: 1 }) },
  });

  const latencyBuckets = buckets({ 1: 990_000, 50: 2, 100: 1, 500: 10_000 });
  current = snapshot({ traffic: [traffic({ latencyMs: 4e6, latencyBuckets })] });
  instruments.tick();
  expect((await duration()).buckets.counts).toEqual(buckets({ 1: 990, 50: 2, 100: 1, 500: 10 }));
});

test('a lifted limit, ended shedding and a replaced policy fall to zero', async () => {
  let current = everything;
  const { collect } = bound(() => current);
  await collect();
  current = snapshot({ policy: { version: 'v2' } });
  const after = await collect();
  const values = (name) => after[`spillway.${name}`].map(({ value }) => value);
  expect([values('gate.limit'), values('shedding'), values('policy.active')]).toEqual([[0], [0], [0, 1]]);
});

test('a fault in the snapshot is counted and does not reach the provider', async () => {
  const { collect, reporter } = bound(() => undefined);
  expect(await collect()).toEqual({});
  expect(reporter.faults).toEqual(['metrics']);
});

test('quantiles interpolate within their bucket', () => {
  expect(quantileMs(buckets(), 0.99)).toBeUndefined();
  expect(quantileMs(buckets({ 1: 90, 100: 10 }), 0.99)).toBeCloseTo(95);
});

describe("the app's own provider", () => {
  const folders = { 2: root, 3: installPackages('sdk-3', 'the tests of SDK 3') && here('sdk-3') };
  const cases = ['2', '3'].flatMap((major) => ['first', 'later'].map((when) => [major, when]));

  test.for(cases)('of SDK %s, registered %s, gets the counts from the start', async ([major, when], { skip }) => {
    if (!folders[major]) skip();
    const app = await startApp(here('apps/own-provider.cjs'), { args: [folders[major], when] });
    for (let count = 0; count < 3; count++) await send(`${app.url}/orders`);
    if (when === 'later') await send(`${app.url}/register`);
    await eventually(async () => {
      const { version, metrics } = JSON.parse((await send(`${app.url}/collect`)).body);
      const points = (name) => metrics.find(({ descriptor }) => descriptor.name === name).dataPoints;
      expect(version.split('.')[0]).toBe(major);
      expect(
        points('spillway.request.offered').find(({ attributes }) => attributes['spillway.route'] === '/orders').value,
      ).toBe(3);
      expect(points('spillway.request.duration')[0].value.count).toBeGreaterThanOrEqual(3);
    });
  });
});

test('with no provider, no admin port and no variables, nothing of OpenTelemetry is loaded', async () => {
  const app = await startApp(here('apps/service.cjs'));
  const { body } = await send(`${app.url}/modules`);
  expect(body).toContain('service.cjs');
  expect(body).not.toContain('opentelemetry');
});

test('decisions are published on the diagnostics channel', async () => {
  const script = `
    diagnostics_channel.subscribe('spillway:decision', (decision) => console.log(JSON.stringify(decision)));
    require(${JSON.stringify(here('apps/service.cjs'))});`;
  const app = runNode(['--require', 'spillway/register', '-e', script], {
    policy: { limits: [{ name: 'one', allow: '1/h' }] },
  });
  const [, port] = await app.printed(/^port (\d+)$/m);
  for (let count = 0; count < 2; count++) await send(`http://127.0.0.1:${port}/orders`);
  const [, ...lines] = await app.printed(/^(\{.*)\n(\{.*)\n/m);
  const common = { route: '/orders', kind: 'request', priority: 'normal', waitMs: expect.any(Number), shadow: false };
  expect(lines.map((line) => JSON.parse(line))).toEqual([
    { ...common, outcome: 'admitted' },
    { ...common, outcome: 'refused', reason: 'rate-limit' },
  ]);
});
