// For apps whose bundler hid the library from the hooks.
import { guarded } from '../../base/reporter.ts';
import { hasShape, type OwnerAdapter, type PoolAdapter } from './adapter.ts';
import { POOL_ADAPTERS } from './hooks.ts';
import { knex } from './knex.ts';
import { mongodb } from './mongodb.ts';
import type { ResourceQueues } from './queues.ts';
import { sequelize } from './sequelize.ts';
import { watcherFor, type Watcher } from './watcher.ts';

export interface WatchPoolOptions {
  /** What logs, metrics and the page call the pool. By default it is named after its database. */
  readonly name?: string | undefined;
}

interface MongoClient {
  readonly options: { readonly hosts: readonly unknown[]; readonly srvHost?: string; readonly replicaSet?: string };
  readonly topology?: { readonly s: { readonly servers: ReadonlyMap<string, { readonly pool: unknown }> } };
  on(event: string, listener: () => void): unknown;
  off(event: string, listener: () => void): unknown;
}

const MONGO_CLIENT_SHAPE = ['db', 'startSession', 'options', 'on'];
const mongoListeners = new WeakMap<MongoClient, { watcher: Watcher; listener: () => void }>();

/** Watches `target`, and with it the other pools of that copy of its library. One that is watched is only renamed. */
export function watchPool(queues: ResourceQueues, target: unknown, { name }: WatchPoolOptions = {}): void {
  if (name !== undefined && (typeof name !== 'string' || name.trim() === '')) {
    throw new TypeError('The name for watchPool() must be a string that is not empty.');
  }
  const watcher = watcherFor(queues);
  // A knex instance is a function, and mysql2's promise pool holds a callback pool.
  const { client, connectionManager, pool } = Object(target) as Record<string, unknown>;
  if (watchOwner(watcher, client, knex, name) || watchOwner(watcher, connectionManager, sequelize, name)) return;
  if (hasShape(target, MONGO_CLIENT_SHAPE)) return watchMongoClient(watcher, target as MongoClient, name);
  const candidate = hasShape(target, ['getConnection', 'pool']) ? pool : target;
  if (POOL_ADAPTERS.some((adapter) => watchOne(watcher, candidate, adapter, name))) return;
  throw new TypeError(
    'watchPool() takes a pg.Pool, a mysql2 pool, a knex or Sequelize instance, a generic-pool or a MongoClient.',
  );
}

function watchOne(watcher: Watcher, pool: unknown, adapter: PoolAdapter, name: string | undefined): boolean {
  if (!hasShape(pool, adapter.shape)) return false;
  watcher.patchPools(pool, adapter);
  if (name !== undefined) watcher.rename(pool, adapter, name);
  return true;
}

function watchOwner(watcher: Watcher, owner: unknown, adapter: OwnerAdapter, name: string | undefined): boolean {
  if (!hasShape(owner, [adapter.method, 'pool', 'config'])) return false;
  const watched = adapter
    .pools(owner)
    .filter(({ pool, role }) => watchOne(watcher, pool, adapter.poolAdapter, qualified(name, role)));
  if (watched.length > 0) watcher.patchOwners(owner, adapter);
  return watched.length > 0;
}

/** The client makes its pools as it finds servers, which may be long after this call. */
function watchMongoClient(watcher: Watcher, client: MongoClient, name: string | undefined): void {
  const earlier = mongoListeners.get(client);
  if (earlier?.watcher === watcher && name === undefined) return;
  const watchServers = (): void =>
    guarded(watcher.queues.reporter, 'pool', () => {
      const { hosts, srvHost, replicaSet } = client.options;
      const servers = client.topology?.s.servers ?? new Map<string, never>();
      const alone = hosts.length === 1 && servers.size === 1 && !srvHost && !replicaSet;
      for (const [address, { pool }] of servers) {
        if (!watcher.stopped) watchOne(watcher, pool, mongodb, qualified(name, alone ? undefined : address));
      }
    });
  if (earlier) client.off('connectionPoolCreated', earlier.listener);
  mongoListeners.set(client, { watcher, listener: watchServers });
  client.on('connectionPoolCreated', watchServers);
  watchServers();
}

function qualified(name: string | undefined, role: string | undefined): string | undefined {
  return name !== undefined && role !== undefined ? `${name} (${role})` : name;
}
