const { manualTransaction, POSTGRES, queries } = require('./sql.cjs');

const rowsFrom = (source) => async (sql) => (await source.query(sql)).rows;

module.exports = {
  module: 'pg',
  packages: ['pg', 'pg-pool'],
  oldest: (load) => ({ Pool: load('old-pg-pool') }),
  server: 'postgres',
  resource: (port) => `postgres 127.0.0.1:${port}/postgres`,
  span: /^pg-pool\.connect/,
  lacks: ['aborting', 'queue limit'],
  open({ Pool }, { url, size }) {
    const pool = new Pool({ connectionString: url, max: size }).on('error', () => {});
    return {
      subject: pool,
      ...queries(POSTGRES, rowsFrom(pool)),
      async hold() {
        const client = await pool.connect();
        return { release: () => client.release(), discard: () => client.release(true) };
      },
      end: () => pool.end(),
      waiting: () => pool.waitingCount,
      limitWait: (ms) => (pool.options.connectionTimeoutMillis = ms),
      callbackQuery: (callback) => pool.query('select 1', callback),
      async transaction(fails) {
        const client = await pool.connect();
        return manualTransaction(POSTGRES, rowsFrom(client), fails, client.release);
      },
    };
  },
};
