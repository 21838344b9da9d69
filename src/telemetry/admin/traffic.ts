import { PRIORITIES, rankOf, type Priority } from '../../base/priority.ts';
import type { Reason } from '../../base/refusal.ts';
import { quantileMs } from '../metrics/buckets.ts';
import type { MetricName } from '../metrics/catalogue.ts';
import { keyOf, type Labels, type Readings } from '../metrics/readings.ts';
import type { ClassFlow, ClassStatus, Flow, QuotaStatus, RouteStatus } from './status.ts';

/** The readings now, and what they gained in the last `seconds`. */
export interface Window {
  readonly readings: Readings;
  readonly growth: Readings;
  readonly seconds: number;
}

/** Three figures are all that a chart or a table can show, and they keep the history small. */
export function rounded(value: number): number {
  return value >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

const inClass = (priority: Priority) => (labels: Labels) => labels.kind === 'request' && labels.priority === priority;

export function flowOf({ growth, seconds }: Window, fits: (labels: Labels) => boolean): Flow {
  const refused = (shadow: boolean): number => {
    return rounded(growth.total('request.refused', (labels) => labels.shadow === shadow && fits(labels)) / seconds);
  };
  return {
    offeredPerSecond: rounded(growth.total('request.offered', fits) / seconds),
    servedPerSecond: rounded(growth.total('request.admitted', fits) / seconds),
    refusedPerSecond: refused(false),
    shadowRefusedPerSecond: refused(true),
  };
}

/** Every class that has ever had a request. */
export function classFlows(window: Window): ClassFlow[] {
  const seen = PRIORITIES.filter((priority) => window.readings.total('request.offered', inClass(priority)) > 0);
  const durations = [...window.growth.of('request.duration').values()];
  return seen.map((priority) => {
    const p99Ms = quantileMs(durations.find(({ labels }) => inClass(priority)(labels))?.buckets ?? [], 0.99);
    return { priority, ...flowOf(window, inClass(priority)), p99Ms: p99Ms && rounded(p99Ms) };
  });
}

export function classStatuses(window: Window): ClassStatus[] {
  return classFlows(window).map((flow) => {
    const fits = inClass(flow.priority);
    return {
      ...flow,
      offered: window.readings.total('request.offered', fits),
      served: window.readings.total('request.admitted', fits),
      refused: window.readings.total('request.refused', (labels) => !labels.shadow && fits(labels)),
    };
  });
}

interface Refusals {
  real: number;
  shadow: number;
  commonest: { reason: Reason; count: number };
}

function refusalsByRoute(growth: Readings): Map<string, Refusals> {
  const byRoute = new Map<string, Refusals>();
  for (const { labels, value: count } of growth.of('request.refused').values()) {
    const commonest = { reason: labels.reason as Reason, count };
    const refusals = byRoute.get(routeKey(labels)) ?? { real: 0, shadow: 0, commonest };
    byRoute.set(routeKey(labels), refusals);
    refusals[labels.shadow ? 'shadow' : 'real'] += count;
    if (count > refusals.commonest.count) refusals.commonest = commonest;
  }
  return byRoute;
}

const routeKey = ({ kind, priority, route }: Labels): string => `${kind} ${priority} ${route}`;

export function routeStatuses(window: Window, limitOf: (route: string) => number | undefined): RouteStatus[] {
  const { readings, growth, seconds } = window;
  const refusalsOf = refusalsByRoute(growth);
  const routes = Array.from(readings.of('request.offered'), ([key, { labels }]): RouteStatus => {
    const gained = (name: MetricName): number => growth.of(name).get(key)?.value ?? 0;
    const meanMs = (time: MetricName, count: MetricName): number | undefined => {
      return gained(count) > 0 ? rounded((1000 * gained(time)) / gained(count)) : undefined;
    };
    const refusals = refusalsOf.get(routeKey(labels));
    return {
      ...(labels as Pick<RouteStatus, 'route' | 'priority' | 'kind'>),
      offeredPerSecond: rounded(gained('request.offered') / seconds),
      servedPerSecond: rounded(gained('request.admitted') / seconds),
      refusedPerSecond: rounded((refusals?.real ?? 0) / seconds),
      shadowRefusedPerSecond: rounded((refusals?.shadow ?? 0) / seconds),
      degradedPerSecond: rounded(gained('request.degraded') / seconds),
      reason: refusals?.commonest.reason,
      meanWaitMs: meanMs('queue.time', 'request.admitted'),
      meanLatencyMs: meanMs('request.time', 'request.completed'),
      limit: limitOf(labels.route as string),
    };
  });
  const lost = (route: RouteStatus): number => route.refusedPerSecond + route.shadowRefusedPerSecond;
  return routes.sort(
    (a, b) => lost(b) - lost(a) || b.offeredPerSecond - a.offeredPerSecond || rankOf(a.priority) - rankOf(b.priority),
  );
}

export function quotaStatuses({ readings, growth, seconds }: Window): QuotaStatus[] {
  const rate = (name: MetricName, key: string): number => rounded((growth.of(name).get(key)?.value ?? 0) / seconds);
  const quotas = Array.from(readings.of('quota.allowed'), ([key, { labels }]) => ({
    name: labels.limit as string,
    allowedPerSecond: rate('quota.allowed', key),
    refusedPerSecond: rate('quota.refused', keyOf({ ...labels, shadow: false })),
    shadowRefusedPerSecond: rate('quota.refused', keyOf({ ...labels, shadow: true })),
  }));
  return quotas.sort((a, b) => b.refusedPerSecond - a.refusedPerSecond);
}
