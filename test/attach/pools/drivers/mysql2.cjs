const { promisify } = require('node:util');
const { manualTransaction, MYSQL, queries } = require('./sql.cjs');

const promised = (source, method) => promisify(source[method]).bind(source);

module.exports = {
  module: 'mysql2',
  packages: ['mysql2'],
  oldest: (load) => load('old-mysql2'),
  server: 'mariadb',
  resource: (port) => `mysql 127.0.0.1:${port}/shop`,
  span: /^select/i,
  lacks: ['aborting', 'timeouts', 'counter'],
  open({ createPool }, { url, size, maxWaiting }) {
    const pool = createPool({ uri: url, connectionLimit: size, queueLimit: maxWaiting });
    return {
      subject: pool,
      ...queries(MYSQL, (sql) => promised(pool, 'query')(sql)),
      async hold() {
        const connection = await promised(pool, 'getConnection')();
        return { release: () => connection.release(), discard: () => connection.destroy() };
      },
      end: () => promised(pool, 'end')(),
      callbackQuery: (callback) => pool.execute('select ?', [1], callback),
      async transaction(fails) {
        const connection = await promised(pool, 'getConnection')();
        return manualTransaction(MYSQL, promised(connection, 'query'), fails, () => connection.release());
      },
    };
  },
};
