import type { ResourceSnapshot } from '../../engine/snapshot.ts';
import type { AgentSnapshot } from '../snapshot.ts';
import type { ResourceStatus } from './status.ts';
import { rounded } from './traffic.ts';

const MAX_ROUTES = 20;

/** One entry for each name, whichever processes have it. Those that refuse come first, then by queue and by use. */
export function resourceStatuses(snapshots: readonly AgentSnapshot[]): ResourceStatus[] {
  const alike = new Map<string, ResourceSnapshot[]>();
  for (const resource of snapshots.flatMap(({ resources }) => resources)) {
    const key = `${resource.kind} ${resource.name}`;
    alike.set(key, [...(alike.get(key) ?? []), resource]);
  }
  const blamed = new Set(snapshots.map(({ shedding }) => shedding?.gate));
  return Array.from(alike.values(), merge).sort(
    (a, b) =>
      Number(blamed.has(b.name)) - Number(blamed.has(a.name)) ||
      waitingFor(b) - waitingFor(a) ||
      Number(b.limit !== undefined) - Number(a.limit !== undefined) ||
      b.usedMs - a.usedMs,
  );
}

export function waitingFor({ queued, queuedAtDoor }: ResourceStatus): number {
  return queued + queuedAtDoor;
}

function merge(copies: readonly ResourceSnapshot[]): ResourceStatus {
  const { name, kind } = copies[0]!;
  const sum = (field: 'size' | 'limit' | 'inUse' | 'queued' | 'queuedAtDoor' | 'usedMs'): number =>
    copies.reduce((total, copy) => total + (copy[field] ?? 0), 0);
  return {
    name,
    kind,
    size: sum('size') || undefined,
    limit: sum('limit') || undefined,
    inUse: sum('inUse'),
    queued: sum('queued'),
    queuedAtDoor: sum('queuedAtDoor'),
    usedMs: Math.round(sum('usedMs')),
    routes: meanShares(copies),
  };
}

function meanShares(copies: readonly ResourceSnapshot[]): ResourceStatus['routes'] {
  // A process that is not tracing its requests knows of no routes, which is not a share of 0.
  const traced = copies.filter(({ routes }) => routes.length > 0);
  const shares = new Map<string, number>();
  for (const { route, share } of traced.flatMap(({ routes }) => routes)) {
    shares.set(route, (shares.get(route) ?? 0) + share / traced.length);
  }
  return Array.from(shares, ([route, share]) => ({ route, share: rounded(share) }))
    .sort((a, b) => b.share - a.share)
    .slice(0, MAX_ROUTES);
}
