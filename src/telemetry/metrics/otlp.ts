import type { MeterProvider, PushMetricExporter } from '@opentelemetry/sdk-metrics';
import type { Reporter } from '../../base/reporter.ts';
import { library } from '../../platform/library.ts';
import { createOtlpHttpExporter } from './otlp-http.ts';
import { readOtlpSettings } from './otlp-settings.ts';
import { describeProcess } from './resource.ts';

/** Not a dependency, since it brings all of gRPC with it. */
const GRPC_EXPORTER = '@opentelemetry/exporter-metrics-otlp-grpc';

/** A private provider that exports as the OTEL_* variables ask, if they do. It is never registered globally. */
export function createOtlpProvider(reporter: Reporter): MeterProvider | undefined {
  const settings = readOtlpSettings(process.env, reporter);
  if (!settings) return undefined;
  const exporter = settings.protocol === 'grpc' ? grpcExporter(reporter) : createOtlpHttpExporter(settings, reporter);
  if (!exporter) return undefined;
  const sdk = library<typeof import('@opentelemetry/sdk-metrics')>('@opentelemetry/sdk-metrics');
  const reader = new sdk.PeriodicExportingMetricReader({
    exporter,
    exportIntervalMillis: settings.intervalMs,
    exportTimeoutMillis: settings.timeoutMs,
  });
  return new sdk.MeterProvider({ resource: describeProcess(), readers: [reader] });
}

function grpcExporter(reporter: Reporter): PushMetricExporter | undefined {
  try {
    return new (library<{ OTLPMetricExporter: new () => PushMetricExporter }>(GRPC_EXPORTER).OTLPMetricExporter)();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    const advice = `install ${GRPC_EXPORTER}, or set OTEL_EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf`;
    reporter.log('warn', 'otlp', `metrics are not exported over gRPC: ${advice}`);
    return undefined;
  }
}
