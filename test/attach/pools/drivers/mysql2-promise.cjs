const callbacks = require('./mysql2.cjs');
const { manualTransaction, MYSQL, queries } = require('./sql.cjs');

const rowsFrom = (source) => async (sql) => (await source.query(sql))[0];

module.exports = {
  ...callbacks,
  module: 'mysql2/promise',
  oldest: (load) => load('old-mysql2/promise'),
  lacks: [...callbacks.lacks, 'callbacks'],
  open({ createPool }, { url, size, maxWaiting }) {
    const pool = createPool({ uri: url, connectionLimit: size, queueLimit: maxWaiting });
    return {
      subject: pool,
      ...queries(MYSQL, rowsFrom(pool)),
      async hold() {
        const connection = await pool.getConnection();
        return { release: () => connection.release(), discard: () => connection.destroy() };
      },
      end: () => pool.end(),
      async transaction(fails) {
        const connection = await pool.getConnection();
        return manualTransaction(MYSQL, rowsFrom(connection), fails, () => connection.release());
      },
    };
  },
};
