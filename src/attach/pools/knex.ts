import type { OwnerAdapter } from './adapter.ts';
import { databaseName, type Location } from './names.ts';
import { tarn } from './tarn.ts';

interface Client {
  readonly dialect: string;
  readonly pool: unknown;
  /** Where `connection` is a function, this is missing until the first connection is made. */
  readonly connectionSettings?: Location;
}

export const knex: OwnerAdapter<Client> = {
  library: { name: 'knex', files: ['lib/client.js'], from: '2.0.0', belowMajor: 4 },
  method: 'acquireConnection',
  poolAdapter: tarn,
  pools: ({ pool, dialect, connectionSettings }) => [
    { pool, name: () => connectionSettings && databaseName(dialect, connectionSettings) },
  ],
};
