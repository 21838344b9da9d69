import type { HrTime } from '@opentelemetry/api';
import type { MetricData, MetricProducer } from '@opentelemetry/sdk-metrics';
import { library } from '../../platform/library.ts';
import { boundsInSeconds, countOf } from './buckets.ts';
import { eachMetric, METRICS, type MetricName } from './catalogue.ts';
import { attributesOf, type Readings } from './readings.ts';
import { describeProcess } from './resource.ts';

type Sdk = typeof import('@opentelemetry/sdk-metrics');
type Exporter = typeof import('@opentelemetry/exporter-prometheus');

/** The collector and Prometheus's OTLP receiver add these, and the JavaScript exporter does not. */
const UNIT_SUFFIXES: Readonly<Record<string, string>> = { s: '_seconds', By: '_bytes', 1: '_ratio' };

/** The name that the OpenTelemetry specification gives the metric in Prometheus, so one dashboard fits every path. */
export function prometheusName(name: MetricName): string {
  const { kind, unit } = METRICS[name];
  return `spillway_${name.replaceAll('.', '_')}${UNIT_SUFFIXES[unit] ?? ''}${kind === 'counter' ? '_total' : ''}`;
}

/**
 * Returns the function that renders a scrape. The private provider takes the readings from a producer, not from
 * instruments: histograms are then exact, and a series that has gone is gone from the scrape too.
 */
export function createPrometheusText(read: () => Promise<Readings>): () => Promise<string> {
  const sdk = library<Sdk>('@opentelemetry/sdk-metrics');
  const { PrometheusExporter, PrometheusSerializer } = library<Exporter>('@opentelemetry/exporter-prometheus');
  const resource = describeProcess();
  const producer: MetricProducer = {
    async collect() {
      const readings = await read();
      const present = eachMetric().filter(([name]) => readings.of(name).size > 0);
      const metrics = present.map(([name]) => metricData(sdk, name, readings));
      return { resourceMetrics: { resource, scopeMetrics: [{ scope: { name: 'spillway' }, metrics }] }, errors: [] };
    },
  };
  const reader = new PrometheusExporter({ preventServerStart: true, metricProducers: [producer] });
  // A reader collects only once a provider has adopted it.
  void new sdk.MeterProvider({ resource, readers: [reader] });
  const withoutScopeInfo = true;
  const serializer = new PrometheusSerializer('', false, undefined, false, withoutScopeInfo);
  return async () => serializer.serialize((await reader.collect()).resourceMetrics);
}

function metricData({ DataPointType, AggregationTemporality }: Sdk, name: MetricName, readings: Readings): MetricData {
  const { kind, description } = METRICS[name];
  const common = {
    descriptor: { name: prometheusName(name), description, unit: '', valueType: 1 },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
  };
  // A scrape carries no times.
  const never: HrTime = [0, 0];
  const points = Array.from(readings.of(name).values(), ({ labels, value, buckets }) => {
    return { attributes: attributesOf(labels), value, buckets, startTime: never, endTime: never };
  });
  if (kind === 'counter') return { ...common, dataPointType: DataPointType.SUM, isMonotonic: true, dataPoints: points };
  if (kind !== 'histogram') return { ...common, dataPointType: DataPointType.GAUGE, dataPoints: points };
  const dataPoints = points.map(({ value: sum, buckets = [], ...point }) => ({
    ...point,
    value: { sum, count: countOf(buckets), buckets: { boundaries: boundsInSeconds(), counts: [...buckets] } },
  }));
  return { ...common, dataPointType: DataPointType.HISTOGRAM, dataPoints };
}
