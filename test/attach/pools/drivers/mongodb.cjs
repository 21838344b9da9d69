module.exports = {
  module: 'mongodb',
  packages: ['mongodb'],
  oldest: (load) => load('old-mongodb'),
  server: 'mongodb',
  resource: (port) => `mongodb 127.0.0.1:${port}`,
  span: /ping/,
  // A lone server has no transactions, and the driver finds that a server is down before it asks a pool.
  lacks: ['callbacks', 'transactions', 'queue limit', 'counter', 'failed connects'],
  open({ MongoClient }, { url, size }) {
    const client = new MongoClient(url, { maxPoolSize: size, retryReads: false, minHeartbeatFrequencyMS: 10 });
    const db = client.db();
    let waitQueueTimeoutMS = 0;
    // The options are frozen, and the first connection must not be hurried.
    Object.defineProperty(client.s, 'options', { get: () => ({ ...client.options, waitQueueTimeoutMS }) });
    return {
      subject: client,
      query: async () => (await db.command({ ping: 1 })).ok,
      badQuery: () => db.command({ nothing: 1 }),
      async killedQuery() {
        const other = new MongoClient(url);
        const data = { failCommands: ['distinct'], closeConnection: true };
        await other.db('admin').command({ configureFailPoint: 'failCommand', mode: { times: 1 }, data });
        await other.close();
        return db.command({ distinct: 'orders', key: 'id' });
      },
      // The driver lends no connection to an app, so this asks the pool as an operation does.
      async hold() {
        await client.connect();
        const [{ pool }] = client.topology.s.servers.values();
        const connection = await pool.checkOut({ timeoutContext: {} });
        const release = () => pool.checkIn(connection);
        return { release, discard: () => release(connection.destroy()) };
      },
      end: () => client.close(),
      limitWait: (ms) => (waitQueueTimeoutMS = ms),
      abortable() {
        const controller = new AbortController();
        return { result: db.command({ ping: 1 }, { signal: controller.signal }), abort: () => controller.abort() };
      },
    };
  },
};
