import type { OwnerAdapter } from './adapter.ts';
import { databaseName, type Location } from './names.ts';
import { sequelizePool } from './sequelize-pool.ts';

interface Config extends Location {
  readonly dialectOptions?: Location;
  readonly replication?: false | { readonly write: Config; readonly read: readonly Config[] };
}

interface ConnectionManager {
  readonly dialectName: string;
  readonly config: Config;
  readonly pool: { readonly read?: unknown; readonly write?: unknown };
}

export const sequelize: OwnerAdapter<ConnectionManager> = {
  library: { name: 'sequelize', files: ['lib/dialects/abstract/connection-manager.js'], from: '6.29.0', belowMajor: 7 },
  method: 'getConnection',
  poolAdapter: sequelizePool,
  pools({ dialectName, config, pool }) {
    const nameOf = ({ host, port, database, dialectOptions }: Config): string =>
      databaseName(dialectName, { host, port, database, socketPath: dialectOptions?.socketPath });
    const { replication } = config;
    if (!replication) return [{ pool, name: () => nameOf(config) }];
    return [
      { pool: pool.write, name: () => nameOf(replication.write) },
      // One pool serves all the replicas.
      { pool: pool.read, role: 'read', name: () => `${nameOf(replication.read[0] ?? config)} (read)` },
    ];
  },
};
