const { POSTGRES, queries, transactionBody } = require('./sql.cjs');

const rowsFrom = (source) => async (sql) => (await source.raw(sql)).rows;

module.exports = {
  module: 'knex',
  packages: ['knex', 'tarn'],
  oldest: (load) => load('old-knex'),
  server: 'postgres',
  resource: (port) => `postgres 127.0.0.1:${port}/postgres`,
  span: /^raw/,
  lacks: ['callbacks', 'queue limit'],
  open(knex, { url, size }) {
    const pool = { min: 0, max: size, createRetryIntervalMillis: 5 };
    const db = knex({ client: 'pg', connection: url, pool, log: { warn() {} } });
    const { client } = db;
    const tarn = client.pool;
    return {
      subject: db,
      ...queries(POSTGRES, rowsFrom(db)),
      async hold() {
        const connection = await client.acquireConnection();
        const release = () => client.releaseConnection(connection);
        return { release, discard: () => release((connection.__knex__disposed = 'Discarded.')) };
      },
      end: () => db.destroy(),
      waiting: () => tarn.numPendingAcquires(),
      limitWait: (ms) => (tarn.acquireTimeoutMillis = ms),
      transaction: (fails) => db.transaction((trx) => transactionBody(POSTGRES, rowsFrom(trx), fails)),
      abortable() {
        const request = tarn.acquire();
        return { result: request.promise, abort: () => request.abort() };
      },
    };
  },
};
