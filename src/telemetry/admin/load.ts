import type { Readings } from '../metrics/readings.ts';
import type { AgentSnapshot } from '../snapshot.ts';
import { waitingFor } from './resources.ts';
import type { GateStatus, ResourceStatus, SignalStatus } from './status.ts';
import { rounded } from './traffic.ts';

const MAX_CHARTED = 4;

/** The most strained first: those with a queue, then those with a limit. */
export function gateStatuses(readings: Readings): GateStatus[] {
  const gates = Array.from(readings.of('gate.active'), ([key, { labels, value }]) => {
    const limit = readings.of('gate.limit').get(key)?.value;
    return {
      name: labels.gate as string,
      kind: labels.kind as string,
      limit,
      inFlight: value,
      queued: readings.of('gate.queued').get(key)?.value ?? 0,
    };
  });
  const blamed = new Set(Array.from(readings.of('shedding').values(), ({ labels }) => labels.gate));
  const interest = ({ name, kind, limit, queued }: GateStatus): number => {
    if (blamed.has(name)) return 4;
    if (kind === 'process') return 3;
    return queued > 0 ? 2 : Number(limit !== undefined);
  };
  return gates.sort((a, b) => interest(b) - interest(a) || b.queued - a.queued || b.inFlight - a.inFlight);
}

/** Pools and unlisted hosts have no gate, so those with a limit take up to half of the chart. */
export function chartedLimits(gates: readonly GateStatus[], resources: readonly ResourceStatus[]): GateStatus[] {
  const gateless = resources
    .filter(({ name, limit }) => limit !== undefined && !gates.some((gate) => gate.name === name))
    .slice(0, MAX_CHARTED / 2)
    .map((resource) => {
      const { name, kind, limit, inUse } = resource;
      return { name, kind, limit, inFlight: inUse, queued: waitingFor(resource) };
    });
  return [...gateless, ...gates].slice(0, MAX_CHARTED);
}

/** The limit that each route is under: that of its tightest gate or resource, summed over the processes. */
export function routeLimits(snapshots: readonly AgentSnapshot[]): Map<string, number> {
  const limits = new Map<string, number>();
  for (const { gates, resources } of snapshots) {
    const holders = [
      ...gates.map(({ name, kind, limit, routes }) => ({ limit, routes: kind === 'rule' ? [name] : routes })),
      ...resources.map(({ limit, routes }) => ({ limit, routes: routes.map(({ route }) => route) })),
    ];
    const tightest = new Map<string, number>();
    for (const { limit, routes } of holders) {
      if (limit === undefined) continue;
      for (const route of routes) tightest.set(route, Math.min(limit, tightest.get(route) ?? Infinity));
    }
    for (const [route, limit] of tightest) limits.set(route, limit + (limits.get(route) ?? 0));
  }
  return limits;
}

export function worstSignals(snapshots: readonly AgentSnapshot[]): SignalStatus[] {
  const worst = new Map<string, SignalStatus>();
  for (const { name, value, target } of snapshots.flatMap(({ signals }) => signals)) {
    if (value >= (worst.get(name)?.value ?? 0)) worst.set(name, { name, value: rounded(value), target });
  }
  return [...worst.values()];
}
