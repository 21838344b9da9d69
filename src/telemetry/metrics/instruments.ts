import type { BatchObservableResult, Histogram, Meter, MeterProvider, Observable } from '@opentelemetry/api';
import { guarded, type Reporter } from '../../base/reporter.ts';
import { boundsInSeconds, countOf, rangeMs } from './buckets.ts';
import { eachMetric, onlyGrows, type Metric, type MetricName } from './catalogue.ts';
import { attributesOf, Readings, type Series } from './readings.ts';

export interface Instruments {
  /** Brings the histograms up to date. */
  tick(): void;
  stop(): void;
}

/** Beyond this many values a tick, a histogram series is given a sample of the same shape. */
const MAX_RECORDS = 1_000;

/** Publishes the readings through any provider, by the OpenTelemetry API alone. */
export function bindInstruments(provider: MeterProvider, read: () => Readings, reporter: Reporter): Instruments {
  const meter = provider.getMeter('spillway');
  const observables = new Map<MetricName, Observable>();
  const histograms = new Map<MetricName, Histogram>();
  for (const [name, metric] of eachMetric()) {
    if (metric.kind === 'histogram') histograms.set(name, createHistogram(meter, name, metric));
    else observables.set(name, createObservable(meter, name, metric));
  }

  let observed = new Readings();
  function observe(result: BatchObservableResult): void {
    const readings = read();
    for (const [name, instrument] of observables) {
      const series = readings.of(name);
      for (const { labels, value } of series.values()) result.observe(instrument, value, attributesOf(labels));
      if (onlyGrows(name)) continue;
      // The SDK repeats a series' last value for ever, so a lifted limit or an old policy must be zeroed.
      for (const [key, { labels }] of observed.of(name)) {
        if (!series.has(key)) result.observe(instrument, 0, attributesOf(labels));
      }
    }
    observed = readings;
  }
  const instruments = [...observables.values()];
  const collect = (result: BatchObservableResult): void => guarded(reporter, 'metrics', () => observe(result));
  meter.addBatchObservableCallback(collect, instruments);

  let recorded = new Readings();
  return {
    tick() {
      const readings = read();
      const growth = readings.since(recorded);
      recorded = readings;
      for (const [name, histogram] of histograms) {
        for (const series of growth.of(name).values()) replay(series, histogram);
      }
    },
    stop: () => meter.removeBatchObservableCallback(collect, instruments),
  };
}

function createHistogram(meter: Meter, name: MetricName, { unit, description }: Metric): Histogram {
  const advice = { explicitBucketBoundaries: boundsInSeconds() };
  return meter.createHistogram(`spillway.${name}`, { unit, description, advice });
}

function createObservable(meter: Meter, name: MetricName, { kind, unit, description }: Metric): Observable {
  if (kind === 'counter') return meter.createObservableCounter(`spillway.${name}`, { unit, description });
  if (kind === 'level') return meter.createObservableUpDownCounter(`spillway.${name}`, { unit, description });
  return meter.createObservableGauge(`spillway.${name}`, { unit, description });
}

/**
 * The API has no observable histogram, and recording per request would slow every request. So each bucket's growth
 * is recorded afterwards, at the one position within the buckets that reproduces the true sum.
 */
function replay({ labels, value: sumSeconds, buckets = [] }: Series, histogram: Histogram): void {
  let lowestMs = 0;
  let widthMs = 0;
  for (const [bucket, count] of buckets.entries()) {
    const [fromMs, toMs] = rangeMs(bucket);
    lowestMs += count * fromMs;
    widthMs += count * (toMs - fromMs);
  }
  const position = Math.min(0.999, Math.max(0.001, (sumSeconds * 1000 - lowestMs) / widthMs));
  const share = Math.min(1, MAX_RECORDS / countOf(buckets));
  const attributes = attributesOf(labels);
  let owed = 0.5;
  for (const [bucket, count] of buckets.entries()) {
    const [fromMs, toMs] = rangeMs(bucket);
    const seconds = (fromMs + position * (toMs - fromMs)) / 1000;
    for (owed += count * share; owed >= 1; owed--) histogram.record(seconds, attributes);
  }
}
