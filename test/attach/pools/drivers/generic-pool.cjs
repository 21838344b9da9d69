const { POSTGRES, queries } = require('./sql.cjs');

module.exports = {
  module: 'generic-pool',
  packages: ['generic-pool'],
  oldest: (load) => load('old-generic-pool'),
  server: 'postgres',
  resource: () => 'generic-pool',
  span: /^generic-pool\.acquire/,
  lacks: ['callbacks', 'aborting', 'transactions', 'failed connects'],
  open({ createPool }, { url, size, maxWaiting }) {
    const { Client } = require('pg');
    const factory = {
      async create() {
        const client = new Client(url).on('error', () => {});
        await client.connect();
        return client;
      },
      destroy: (client) => client.end(),
    };
    const pool = createPool(factory, { max: size, maxWaitingClients: maxWaiting });
    return {
      subject: pool,
      ...queries(POSTGRES, (sql) => pool.use(async (client) => (await client.query(sql)).rows)),
      async hold() {
        const client = await pool.acquire();
        return { release: () => pool.release(client), discard: () => pool.destroy(client) };
      },
      end: () => pool.drain().then(() => pool.clear()),
      waiting: () => pool.pending,
      limitWait: (ms) => (pool._config.acquireTimeoutMillis = ms || undefined),
    };
  },
};
