// The queue that a call joins: that of its socket pool if it has one, and otherwise that of its host.
import type { ResourceQueue, ResourceQueues } from '../pools/queues.ts';
import { RecentlyUsed } from './recently-used.ts';

/** So many clients of one host are pools from their first call. */
const FIRST_POOLS = 4;
/** Some apps make a client for each request. Those never make this many calls, and are counted as their host. */
const LASTING_CALLS = 50;

export interface Destination {
  readonly kind: 'pool' | 'host';
  readonly queue: ResourceQueue;
  /** Those that hold a lease or wait for one. */
  calls: number;
}

/** All clients share a host's queue, since they all load the same server. */
const hostTables = new WeakMap<ResourceQueues, RecentlyUsed<Destination>>();
const poolCounts = new WeakMap<ResourceQueues, RecentlyUsed<number>>();

export function resourceName(host: string, port: unknown): string {
  const name = host.toLowerCase();
  return name.includes(':') && !name.startsWith('[') ? `//[${name}]:${port}` : `//${name}:${port}`;
}

/** Gives the function that finds a host by its resource name. */
export function hostFinder(queues: ResourceQueues): (name: string) => Destination {
  const table = hostTables.get(queues) ?? new RecentlyUsed<Destination>();
  hostTables.set(queues, table);
  return (name) =>
    table.get(name) ?? table.set(name, { kind: 'host', queue: queues.open(name, 'host', Infinity), calls: 0 });
}

/** The sockets that one client may have to one origin. */
export class SocketPool {
  readonly #queues: ResourceQueues;
  readonly #name: string;
  #callsUntilOpen: number;
  #destination: Destination | undefined;

  constructor(queues: ResourceQueues, name: string) {
    const counts = poolCounts.get(queues) ?? new RecentlyUsed<number>();
    poolCounts.set(queues, counts);
    this.#queues = queues;
    this.#name = name;
    this.#callsUntilOpen = counts.set(name, (counts.get(name) ?? 0) + 1) > FIRST_POOLS ? LASTING_CALLS : 0;
  }

  get waiting(): number {
    return this.#destination?.queue.waiting ?? 0;
  }

  /** Call once for each call, since apps may change the size at any time. Undefined until the client has lasted. */
  destination(size: number): Destination | undefined {
    if (!this.#destination && this.#callsUntilOpen-- > 0) return undefined;
    this.#destination ??= { kind: 'pool', queue: this.#queues.open(this.#name, 'pool', size), calls: 0 };
    const { queue } = this.#destination;
    if (queue.size !== size) queue.size = size;
    return this.#destination;
  }

  close(): void {
    this.#destination?.queue.close();
  }
}
