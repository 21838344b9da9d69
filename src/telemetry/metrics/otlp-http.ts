import type { Agent } from 'node:http';
import type { PushMetricExporter, ResourceMetrics } from '@opentelemetry/sdk-metrics';
import { OWN_CALL } from '../../attach/outgoing/own-call.ts';
import type { Reporter } from '../../base/reporter.ts';
import { library } from '../../platform/library.ts';
import type { OtlpSettings } from './otlp-settings.ts';

type Http = typeof import('node:http');
type Sdk = typeof import('@opentelemetry/sdk-metrics');
type Transformer = typeof import('@opentelemetry/otlp-transformer');
type ExporterBase = typeof import('@opentelemetry/otlp-exporter-base/node-http');

const EXPORTED = 0;
const FAILED = 1;

/**
 * OTLP over HTTP, from OpenTelemetry's own serializers and its reading of endpoint, headers and certificates.
 * Only the sending is ours: the stock exporter's sockets and retry timers would keep a finished process alive for
 * ten seconds while the collector is down, and it reports failures only to a global logger.
 */
export function createOtlpHttpExporter(settings: OtlpSettings, reporter: Reporter): PushMetricExporter {
  const { AggregationTemporality, InstrumentType } = library<Sdk>('@opentelemetry/sdk-metrics');
  const transformer = library<Transformer>('@opentelemetry/otlp-transformer');
  const { convertLegacyHttpOptions } = library<ExporterBase>('@opentelemetry/otlp-exporter-base/node-http');
  const json = settings.protocol === 'http/json';
  const serializer = json ? transformer.JsonMetricsSerializer : transformer.ProtobufMetricsSerializer;
  const contentType = json ? 'application/json' : 'application/x-protobuf';
  const target = convertLegacyHttpOptions({}, 'METRICS', 'v1/metrics', { 'Content-Type': contentType });
  const url = new URL(target.url);
  const gzip = target.compression === 'gzip';
  let agent: Agent | undefined;
  let failing = false;

  async function send(metrics: ResourceMetrics): Promise<void> {
    agent ??= await target.agentFactory(url.protocol);
    const headers = { ...(await target.headers()), ...(gzip && { 'Content-Encoding': 'gzip' }) };
    const body = serializer.serializeRequest(metrics)!;
    const { request } = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http') as Http;
    const signal = AbortSignal.timeout(target.timeoutMillis);
    const options = { method: 'POST', agent, headers, signal, [OWN_CALL]: true };
    const status = await new Promise<number | undefined>((resolve, reject) => {
      request(url, options, (response) => resolve(response.resume().statusCode))
        .on('socket', (socket) => socket.unref())
        .on('error', reject)
        .end(gzip ? process.getBuiltinModule('node:zlib').gzipSync(body) : body);
    });
    if (!status || status > 299) throw new Error(`it answered ${status}`);
  }

  return {
    export(metrics, done) {
      send(metrics).then(
        () => {
          if (failing) reporter.log('info', 'otlp', `metrics reach ${url.origin} again`);
          failing = false;
          done({ code: EXPORTED });
        },
        (error: NodeJS.ErrnoException) => {
          const cause = error.name === 'AbortError' ? 'it did not answer in time' : error.message || error.code;
          if (!failing) reporter.log('warn', 'otlp', `cannot send metrics to ${url.origin}: ${cause}`);
          failing = true;
          done({ code: FAILED, error });
        },
      );
    },
    selectAggregationTemporality(type) {
      const delta =
        (type === InstrumentType.HISTOGRAM && settings.temporality !== 'cumulative') ||
        (type === InstrumentType.OBSERVABLE_COUNTER && settings.temporality === 'delta');
      return delta ? AggregationTemporality.DELTA : AggregationTemporality.CUMULATIVE;
    },
    forceFlush: async () => {},
    shutdown: async () => agent?.destroy(),
  };
}
