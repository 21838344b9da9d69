import type { ContextManager, MeterProvider } from '@opentelemetry/api';

interface OtelRegistry {
  readonly metrics?: MeterProvider;
  readonly trace?: unknown;
  readonly context?: ContextManager;
}

/**
 * What the app has registered with any 1.x copy of the OpenTelemetry API. Reading it here loads nothing, and also
 * finds an app whose API is older than ours, whose providers our copy would refuse to return.
 */
export function otelRegistry(): OtelRegistry | undefined {
  return (globalThis as Record<symbol, OtelRegistry | undefined>)[Symbol.for('opentelemetry.js.api.1')];
}
