// The queue that a call joins: that of its socket pool if it has one, and otherwise that of its host.
import type { ResourceQueue, ResourceQueues } from '../pools/queues.ts';
import { RecentlyUsed } from './recently-used.ts';

export interface Destination {
  readonly kind: 'pool' | 'host';
  readonly queue: ResourceQueue;
}

/** All clients share a host's queue, since they all load the same server. */
const hostTables = new WeakMap<ResourceQueues, RecentlyUsed<Destination>>();

export function resourceName(host: string, port: unknown): string {
  const name = host.toLowerCase();
  return name.includes(':') && !name.startsWith('[') ? `//[${name}]:${port}` : `//${name}:${port}`;
}

/** Gives the function that finds a host by its resource name. */
export function hostFinder(queues: ResourceQueues): (name: string) => Destination {
  const table = hostTables.get(queues) ?? new RecentlyUsed<Destination>();
  hostTables.set(queues, table);
  return (name) => table.get(name) ?? table.set(name, { kind: 'host', queue: queues.open(name, 'host', Infinity) });
}

export function openPool(queues: ResourceQueues, name: string, size: number): Destination {
  return { kind: 'pool', queue: queues.open(name, 'pool', size) };
}

/** Apps may change a pool's size at any time, and no client announces it. */
export function resized(pool: Destination, size: number): Destination {
  if (pool.queue.size !== size) pool.queue.size = size;
  return pool;
}
