import type { MeterProvider } from '@opentelemetry/api';
import type { Reporter } from '../../base/reporter.ts';
import { otelRegistry } from '../otel-registry.ts';
import { bindInstruments, type Instruments } from './instruments.ts';
import { createOtlpProvider } from './otlp.ts';
import type { Readings } from './readings.ts';

export interface Publisher {
  tick(): void;
  stop(): void;
}

/** Keeps the instruments on the app's provider whenever it has one, and otherwise on a private one, if any. */
export function createPublisher(read: () => Readings, reporter: Reporter): Publisher {
  let appProvider: MeterProvider | undefined | 'unknown' = 'unknown';
  let privateProvider: ReturnType<typeof createOtlpProvider>;
  let instruments: Instruments | undefined;

  function release(): void {
    instruments?.stop();
    privateProvider?.shutdown().catch((error: unknown) => reporter.fault('otlp', error));
    instruments = privateProvider = undefined;
  }

  return {
    tick() {
      // Instruments made before a provider is registered stay dead, so the provider is watched by identity.
      const registered = otelRegistry()?.metrics;
      if (registered !== appProvider) {
        // An app that unregisters its provider is shutting down, or wants no metrics.
        const atStart = appProvider === 'unknown';
        appProvider = registered;
        release();
        if (atStart && !registered) privateProvider = createOtlpProvider(reporter);
        const provider = registered ?? privateProvider;
        instruments = provider && bindInstruments(provider, read, reporter);
      }
      instruments?.tick();
    },
    stop: release,
  };
}
