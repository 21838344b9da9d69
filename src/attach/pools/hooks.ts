import type { OwnerAdapter, PoolAdapter } from './adapter.ts';
import { genericPool } from './generic-pool.ts';
import { knex } from './knex.ts';
import { onLoad, type LoadListener } from './loading.ts';
import { mongodb } from './mongodb.ts';
import { mysql2 } from './mysql2.ts';
import { pg } from './pg.ts';
import type { ResourceQueues } from './queues.ts';
import { sequelizePool } from './sequelize-pool.ts';
import { sequelize } from './sequelize.ts';
import { tarn } from './tarn.ts';
import { watcherFor } from './watcher.ts';

export const POOL_ADAPTERS: readonly PoolAdapter[] = [pg, mysql2, tarn, sequelizePool, genericPool, mongodb];
const OWNER_ADAPTERS: readonly OwnerAdapter[] = [knex, sequelize];

/** Puts the agent's queue before the pools of every known library. Returns the function that undoes it. */
export function hookPools(queues: ResourceQueues): () => void {
  const watcher = watcherFor(queues);
  const forPools = POOL_ADAPTERS.map((adapter): LoadListener => ({
    library: adapter.library,
    loaded: (prototype) => watcher.patchPools(prototype, adapter),
  }));
  const forOwners = OWNER_ADAPTERS.map((adapter): LoadListener => ({
    library: adapter.library,
    loaded: (prototype) => watcher.patchOwners(prototype, adapter),
  }));
  watcher.onStop(onLoad([...forPools, ...forOwners], queues.reporter));
  return () => watcher.stop();
}
