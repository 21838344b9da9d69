const { POSTGRES, queries, transactionBody } = require('./sql.cjs');

module.exports = {
  module: 'sequelize',
  packages: ['sequelize', 'sequelize-pool'],
  oldest: (load) => load('old-sequelize'),
  server: 'postgres',
  resource: (port) => `postgres 127.0.0.1:${port}/postgres`,
  span: /^pg\.query/,
  lacks: ['callbacks', 'aborting', 'queue limit'],
  open({ Sequelize }, { url, size }) {
    // With the version given, Sequelize makes no connection outside the pool.
    const options = { pool: { max: size }, logging: false, databaseVersion: '15.0.0', dialectModule: require('pg') };
    const db = new Sequelize(url, options);
    const manager = db.connectionManager;
    const rowsIn = (transaction) => (sql) => db.query(sql, { type: 'SELECT', transaction });
    return {
      subject: db,
      ...queries(POSTGRES, rowsIn()),
      async hold() {
        const connection = await manager.getConnection();
        return {
          release: () => manager.releaseConnection(connection),
          discard: () => manager.pool.destroy(connection),
        };
      },
      end: () => db.close(),
      waiting: () => manager.pool.waiting,
      limitWait: (ms) => (manager.pool.acquireTimeoutMillis = ms),
      transaction: (fails) => db.transaction((transaction) => transactionBody(POSTGRES, rowsIn(transaction), fails)),
    };
  },
};
