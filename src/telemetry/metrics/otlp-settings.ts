import type { Reporter } from '../../base/reporter.ts';

export interface OtlpSettings {
  readonly protocol: (typeof PROTOCOLS)[number];
  readonly temporality: (typeof TEMPORALITIES)[number];
  readonly intervalMs: number;
  readonly timeoutMs: number;
}

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
const TEMPORALITIES = ['cumulative', 'delta', 'lowmemory'] as const;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * What the standard variables ask of a provider, or undefined if they ask for no OTLP export. The SDK reads none of
 * these by itself. As the specification says, an empty value is an unset one, and a bad one is reported and ignored.
 */
export function readOtlpSettings(env: NodeJS.ProcessEnv, reporter: Reporter): OtlpSettings | undefined {
  const text = (name: string): string | undefined => env[name]?.trim().toLowerCase() || undefined;
  const warn = (message: string): void => reporter.log('warn', 'otlp-settings', message);

  function choice<Value extends string>(name: string, values: readonly Value[]): Value | undefined {
    const found = values.find((value) => value === text(name));
    if (text(name) && !found) warn(`${name} is ignored: "${env[name]}" is not one of ${values.join(', ')}`);
    return found;
  }

  function milliseconds(name: string): number | undefined {
    const value = Number(text(name));
    if (value >= 1 && value <= LONGEST_TIMER_MS) return value;
    if (text(name)) warn(`${name} is ignored: "${env[name]}" is not a positive number of milliseconds`);
    return undefined;
  }

  if (text('OTEL_SDK_DISABLED') === 'true') return undefined;
  const endpointName = ['OTEL_EXPORTER_OTLP_METRICS_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT'].find(text);
  const exporters = text('OTEL_METRICS_EXPORTER')?.split(/\s*,\s*/);
  if (exporters ? !exporters.includes('otlp') : !endpointName) return undefined;

  const protocol =
    choice('OTEL_EXPORTER_OTLP_METRICS_PROTOCOL', PROTOCOLS) ??
    choice('OTEL_EXPORTER_OTLP_PROTOCOL', PROTOCOLS) ??
    'http/protobuf';
  const endpoint = endpointName && text(endpointName);
  if (endpoint && protocol !== 'grpc' && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    // The library would fall back to localhost, and send the headers' credentials there.
    warn(`metrics are not exported: ${endpointName} is not an http or https URL`);
    return undefined;
  }
  const temporality = choice('OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE', TEMPORALITIES) ?? 'cumulative';
  const intervalMs = milliseconds('OTEL_METRIC_EXPORT_INTERVAL') ?? 60_000;
  const timeoutMs = Math.min(intervalMs, milliseconds('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000);
  return { protocol, temporality, intervalMs, timeoutMs };
}
