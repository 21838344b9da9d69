import { createRequire } from 'node:module';
import { gunzipSync } from 'node:zlib';
import * as grpc from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runNode, startApp } from '../support/process.ts';
import { eventually, here, installPackages, scraped, send, startReceiver, startWithAdmin } from './support.ts';

const installed = installPackages('tracers', 'the tracer tests');
const load = createRequire(here('tracers/'));
const hex = (id) =>
  BigInt(id ?? 0)
    .toString(16)
    .padStart(16, '0');

/** Each reads a tracer's wire format into `{ traceId, spanId, parentId, name, status, attributes }`. */
const TRACERS = {
  otel: ({ body }) =>
    JSON.parse(body).map((span) => ({
      ...span,
      status: span.attributes['http.response.status_code'] ?? span.attributes['http.status_code'],
    })),
  datadog({ path, body }) {
    if (path !== '/v0.4/traces') return [];
    return load('@msgpack/msgpack')
      .decode(body, { useBigInt64: true })
      .flat()
      .map(({ trace_id, span_id, parent_id, name, meta }) => {
        const status = Number(meta['http.status_code']);
        return { traceId: hex(trace_id), spanId: hex(span_id), parentId: hex(parent_id), name, status };
      });
  },
  sentry({ headers, body }) {
    const lines = String(headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body).split('\n');
    return lines
      .flatMap((line) => JSON.parse(line).items ?? [])
      .map(({ trace_id, span_id, parent_span_id, name, attributes }) => {
        const status = attributes?.['http.response.status_code']?.value;
        return { traceId: trace_id, spanId: span_id, parentId: parent_span_id, name, status };
      });
  },
};

const CALLER = '00000000000000aa';
const traceHeaders = (digit) => ({
  traceparent: `00-${digit.repeat(32)}-${CALLER}-01`,
  'sentry-trace': `${digit.repeat(32)}-${CALLER}-1`,
});

const policy = {
  routes: [
    { match: '/hold', priority: 'high', maxConcurrency: 1, whenBusy: 'delay' },
    { match: '/release', priority: 'exempt' },
  ],
  queue: { maxLength: 1, maxWait: '30s' },
};

describe.skipIf(!installed)('beside a tracer', () => {
  const cases = Object.keys(TRACERS).flatMap((name) => ['before', 'after'].map((order) => [name, order]));

  test.for(cases)('%s, loaded %s the agent, sees queued and refused requests', async ([name, order]) => {
    const receiver = await startReceiver();
    const preloads = [here(`tracers/${name}.cjs`), 'spillway/register'];
    const preload = (order === 'before' ? preloads : preloads.toReversed()).flatMap((file) => ['--require', file]);
    const app = await startWithAdmin(here('tracers/app.cjs'), { policy, preload, env: { RECEIVER: receiver.url } });
    const level = (metric) => eventually(async () => expect(scraped(await app.metrics(), metric)).toBe(1));

    const first = send(`${app.url}/hold?first`, { headers: traceHeaders('1') });
    await level('spillway_request_active');
    // One of these two waits, and the other finds the queue full.
    const contenders = ['2', '3'].map(async (digit) => ({
      digit,
      ...(await send(`${app.url}/hold`, { headers: traceHeaders(digit) })),
    }));
    const refused = await Promise.race(contenders);
    expect(refused.status).toBe(503);
    await level('spillway_queue_depth');
    await send(`${app.url}/release`, { headers: traceHeaders('4') });
    await first;
    const queued = (await Promise.all(contenders)).find(({ status }) => status === 200);

    const spansOf = ({ digit }) =>
      receiver.received.flatMap(TRACERS[name]).filter(({ traceId }) => traceId?.endsWith(digit.repeat(16)));
    await eventually(() => expect([spansOf(queued).length, spansOf(refused).length]).toEqual([2, 1]));
    const server = spansOf(queued).find(({ parentId }) => parentId === CALLER);
    expect(server.status).toBe(200);
    expect(spansOf(queued).find((span) => span.name === 'handler').parentId).toBe(server.spanId);
    expect(spansOf(refused)[0]).toMatchObject({ parentId: CALLER, status: 503 });

    if (name !== 'otel') return;
    expect(server.attributes).toMatchObject({ 'spillway.outcome': 'admitted', 'spillway.priority': 'high' });
    expect(server.attributes['spillway.wait_ms']).toBeGreaterThan(0);
    expect(spansOf(refused)[0].attributes).toMatchObject({
      'spillway.outcome': 'refused',
      'spillway.priority': 'high',
      'spillway.reason': JSON.parse(refused.body).reason,
    });
  });

  test('a refused guard adds an event to the active span, and leaves its attributes alone', async () => {
    const receiver = await startReceiver();
    const script = `
      const call = () => require('spillway').guard('db', () => {}, { allow: '1/h' });
      inSpan('job', () => call().then(call).catch(() => {}));`;
    runNode(['--require', here('tracers/otel.cjs'), '-e', script], { env: { RECEIVER: receiver.url } });
    await eventually(() => expect(receiver.received).toHaveLength(1));
    const [{ attributes, events }] = TRACERS.otel(receiver.received[0]);
    expect(attributes).toEqual({});
    expect(events).toMatchObject([
      { name: 'spillway.decision', attributes: { 'spillway.route': 'db', 'spillway.reason': 'rate-limit' } },
    ]);
  });

  test('metrics go over gRPC once its exporter is installed', async () => {
    const bodies = [];
    const same = (bytes) => bytes;
    const server = new grpc.Server();
    const exportMetrics = ({ request }, done) => done(null, (bodies.push(request), Buffer.alloc(0)));
    server.register(
      '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export',
      exportMetrics,
      same,
      same,
      'unary',
    );
    const port = await new Promise((resolve) =>
      server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
    );
    onTestFinished(() => server.forceShutdown());
    const env = {
      NODE_PATH: here('tracers/node_modules'),
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
      OTEL_METRIC_EXPORT_INTERVAL: '200',
    };
    const app = await startApp(here('apps/service.cjs'), { env });
    await send(`${app.url}/orders`);
    await eventually(() => expect(String(bodies.at(-1))).toMatch(/spillway\.request\.offered.*\/orders/s));
  });
});
