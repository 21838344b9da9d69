import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readOtlpSettings } from '../../src/telemetry/metrics/otlp-settings.ts';
import { root, startApp } from '../support/process.ts';
import { eventually, here, recordingReporter, send, startReceiver } from './support.ts';

const exportingTo = (receiver, more) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
  OTEL_METRIC_EXPORT_INTERVAL: '200',
  ...more,
});
const plain = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

function offeredIn({ body }) {
  const [{ resource, scopeMetrics }] = JSON.parse(body).resourceMetrics;
  const sum = scopeMetrics[0].metrics.find(({ name }) => name === 'spillway.request.offered')?.sum;
  return { resource: plain(resource.attributes), ...sum, value: sum?.dataPoints[0].asDouble ?? 0 };
}

test('protobuf is the default, with the headers and compression that are asked for', async () => {
  const receiver = await startReceiver();
  const env = exportingTo(receiver, {
    OTEL_EXPORTER_OTLP_HEADERS: 'x-key=a%20b',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
  });
  const app = await startApp(here('apps/service.cjs'), { env });
  await send(`${app.url}/orders`);
  await eventually(() =>
    expect(String(gunzipSync(receiver.received.at(-1).body))).toMatch(/request\.offered.*\/orders/s),
  );
  expect(receiver.received[0]).toMatchObject({
    path: '/v1/metrics',
    headers: { 'content-type': 'application/x-protobuf', 'content-encoding': 'gzip', 'x-key': 'a b' },
  });
});

test.for([
  ['cumulative', 2, (exports) => exports.at(-1).value],
  ['delta', 1, (exports) => exports.reduce((sum, { value }) => sum + value, 0)],
])('JSON with %s counts names the service, and adds up', async ([preference, aggregationTemporality, total]) => {
  const receiver = await startReceiver();
  const env = exportingTo(receiver, {
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: preference,
    OTEL_SERVICE_NAME: 'shop',
    OTEL_RESOURCE_ATTRIBUTES: 'region=north',
  });
  const app = await startApp(here('apps/service.cjs'), { env, args: ['--password=hunter2'] });
  for (const count of [1, 2]) {
    await send(`${app.url}/orders`);
    await eventually(() => expect(total(receiver.received.map(offeredIn))).toBe(count));
  }
  expect(offeredIn(receiver.received.at(-1))).toMatchObject({
    aggregationTemporality,
    resource: { 'service.name': 'shop', region: 'north', 'service.instance.id': expect.any(String) },
  });
  expect(String(receiver.received.at(-1).body)).not.toContain('hunter2');
});

test('a failing collector is reported once, and so is its recovery', async () => {
  let status = 503;
  const receiver = await startReceiver((response) => response.writeHead(status).end());
  const app = await startApp(here('apps/service.cjs'), { env: exportingTo(receiver) });
  await eventually(() => expect(receiver.received.length).toBeGreaterThan(2));
  status = 200;
  await app.printed(/metrics reach \S+ again/);
  expect(app.output().match(/cannot send metrics to \S+ it answered 503/g)).toHaveLength(1);
});

test('an export that the collector never answers does not keep the process alive', async () => {
  const receiver = await startReceiver(() => {});
  const env = exportingTo(receiver, { OTEL_EXPORTER_OTLP_TIMEOUT: '3600000' });
  const app = await startApp(here('apps/service.cjs'), { env });
  await eventually(() => expect(receiver.received).not.toEqual([]));
  await send(`${app.url}/close`);
  expect(await app.exited).toBe(0);
});

test('the private provider gives way to one that the app registers later', async () => {
  const receiver = await startReceiver();
  const app = await startApp(here('apps/own-provider.cjs'), { env: exportingTo(receiver), args: [root, 'later'] });
  await eventually(() => expect(receiver.received).not.toEqual([]));
  await send(`${app.url}/register`);
  await eventually(async () => expect((await send(`${app.url}/collect`)).body).toContain('spillway.request.offered'));
  // Only shutting the private provider down closes its connection.
  await eventually(async () => {
    expect(await new Promise((resolve) => receiver.server.getConnections((_, count) => resolve(count)))).toBe(0);
  });
});

const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.test:4318' };
const defaults = { protocol: 'http/protobuf', temporality: 'cumulative', intervalMs: 60_000, timeoutMs: 30_000 };

test.for([
  [{}, undefined],
  [{ OTEL_SERVICE_NAME: 'shop', OTEL_EXPORTER_OTLP_ENDPOINT: ' ' }, undefined],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://collector.test' }, undefined],
  [{ ...endpoint, OTEL_SDK_DISABLED: 'TRUE' }, undefined],
  [{ ...endpoint, OTEL_METRICS_EXPORTER: 'none' }, undefined],
  [endpoint, defaults],
  [{ OTEL_METRICS_EXPORTER: 'console, OTLP' }, defaults],
  [
    { ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: 'http/json' },
    { ...defaults, protocol: 'http/json' },
  ],
  [
    { ...endpoint, OTEL_METRIC_EXPORT_INTERVAL: '5000' },
    { ...defaults, intervalMs: 5000, timeoutMs: 5000 },
  ],
  [{ ...endpoint, OTEL_METRIC_EXPORT_INTERVAL: '5s' }, defaults, /INTERVAL is ignored: "5s"/],
  [{ ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'thrift' }, defaults, /"thrift" is not one of/],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector.test:4318' }, undefined, /not an http or https URL/],
  [{ OTEL_METRICS_EXPORTER: 'prometheus' }, undefined],
])('the settings for %o', ([env, settings, warning]) => {
  const reporter = recordingReporter();
  expect(readOtlpSettings(env, reporter)).toEqual(settings);
  expect(reporter.lines).toEqual(warning ? [expect.stringMatching(warning)] : []);
});
