// What only one library has, and the libraries that are seen through pg.
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { watchPool } from '../../../src/attach/pools/watch.ts';
import { asPriority } from './queues.ts';
import { eventually, hook, load, loadExtra, outcome, settled } from './support.ts';

export function postgresCases(server, hasExtras) {
  const openPool = (options) => new (load('pg').Pool)({ connectionString: server().url, max: 1, ...options });

  describe('pg', () => {
    test('a second release throws, and frees no second slot', async () => {
      const queues = hook();
      const pool = openPool();
      const { release } = await pool.connect();
      const next = pool.connect();
      release();
      const client = await next;
      expect(release).toThrow(/already been released/);
      expect(queues.opened[0].held).toBe(1);
      client.release();
      await pool.end();
    });

    test('a waiter is served by a release that comes just before the end', async () => {
      hook();
      const pool = openPool();
      const client = await pool.connect();
      const call = pool.query('select 1');
      client.release();
      await pool.end();
      expect((await call).rowCount).toBe(1);
    });

    test.each([
      ['verify', { verify: (_, done) => done(new Error('No.')) }],
      ['onConnect', { onConnect: () => Promise.reject(new Error('No.')) }],
    ])('a failing %s frees its slot', async (_, options) => {
      const queues = hook();
      const pool = openPool(options);
      expect(await Promise.all([pool.connect(), pool.connect()].map(outcome))).toMatchObject(
        Array(2).fill({ message: 'No.' }),
      );
      await settled(queues.opened[0]);
      await pool.end();
    });

    test('settings that make connect() throw free the slot', async () => {
      const queues = hook();
      const pool = openPool({ sslnegotiation: 'wrong' });
      expect(() => pool.connect()).toThrow(/sslnegotiation/);
      expect(queues.opened).toMatchObject([{ held: 0, endings: ['ignored'] }]);
    });

    test('follows a change of size, and adds nothing to the pool or its clients', async () => {
      const keysAfterUse = async (pool) => {
        const [first, second] = [await pool.connect(), pool.connect()];
        first.release();
        (await second).release();
        return [pool, pool.options, first].map(Reflect.ownKeys);
      };
      const [bare, pool] = [openPool(), openPool()];
      const keys = await keysAfterUse(bare);
      const queues = hook();
      expect(await keysAfterUse(pool)).toEqual(keys);
      pool.options.max = 4;
      await pool.query('select 1');
      expect(queues.opened).toMatchObject([{ size: 4 }]);
      await Promise.all([bare.end(), pool.end()]);
    });
  });

  describe('seen through pg', () => {
    async function expectSeen(use) {
      const queues = hook();
      expect(await use()).toEqual([{ one: 1 }]);
      expect(queues.opened).toMatchObject([{ name: `postgres 127.0.0.1:${server().port}/postgres`, held: 0 }]);
      expect(queues.opened[0].endings).toContain('success');
    }

    test('Drizzle', () =>
      expectSeen(async () => {
        const db = load('drizzle-orm/node-postgres').drizzle(server().url);
        return (await db.transaction((tx) => tx.execute('select 1 as one')).finally(() => db.$client.end())).rows;
      }));

    test('Kysely', () =>
      expectSeen(async () => {
        const { Kysely, PostgresDialect, sql } = load('kysely');
        const db = new Kysely({ dialect: new PostgresDialect({ pool: openPool() }) });
        return (await sql`select 1 as one`.execute(db).finally(() => db.destroy())).rows;
      }));

    test.skipIf(!hasExtras)('TypeORM', () =>
      expectSeen(async () => {
        const db = await new (loadExtra('typeorm').DataSource)({ type: 'postgres', url: server().url }).initialize();
        return db.query('select 1 as one').finally(() => db.destroy());
      }),
    );

    test.skipIf(!hasExtras)("Prisma's adapter", () =>
      expectSeen(async () => {
        const db = await new (loadExtra('@prisma/adapter-pg').PrismaPg)({ connectionString: server().url }).connect();
        const { rows } = await db.queryRaw({ sql: 'select 1', args: [], argTypes: [] }).finally(() => db.dispose());
        return rows.map(([one]) => ({ one }));
      }),
    );
  });

  test('knex is named once its settings function has run', async () => {
    const queues = hook();
    const db = load('knex')({ client: 'pg', connection: async () => ({ connectionString: server().url }) });
    await db.raw('select 1');
    await db.raw('select 1');
    expect(queues.opened.filter(({ closed }) => !closed)).toMatchObject([
      { name: `postgres 127.0.0.1:${server().port}/postgres` },
    ]);
    await db.destroy();
  });

  test.each([
    [undefined, (port) => `postgres 127.0.0.1:${port}/postgres`],
    ['orders', () => 'orders'],
  ])("Sequelize's replicas are a resource of their own, with the name %s", async (name, expected) => {
    const queues = hook();
    const { port } = server();
    const account = { host: '127.0.0.1', port, username: 'alice', password: 'hunter2', database: 'postgres' };
    const replication = { write: { ...account }, read: [{ ...account }] };
    const db = new (load('sequelize').Sequelize)({ dialect: 'postgres', replication, logging: false });
    watchPool(queues, db, { name });
    await db.query('select 1');
    await db.query('select 1', { type: 'SELECT' });
    expect(queues.opened).toMatchObject([
      { name: expected(port), held: 0 },
      { name: `${expected(port)} (read)`, held: 0 },
    ]);
    await db.close();
  });
}

export function mariadbCases(server) {
  function openPool(options) {
    const pool = load('mysql2').createPool({ uri: server().url, connectionLimit: 1, ...options });
    onTestFinished(() => pool.end(() => {}));
    return pool.promise();
  }

  test.each([{}, { resetOnRelease: true }])('emits the events of the bare library with %o', async (options) => {
    async function events() {
      const pool = openPool(options);
      const seen = [];
      for (const event of ['connection', 'acquire', 'enqueue', 'release']) pool.on(event, () => seen.push(event));
      const idle = once(pool, 'release');
      await Promise.all([pool.query('select 1'), pool.query('select 1'), pool.execute('select 1'), idle]);
      return seen;
    }
    const bare = await events();
    const queues = hook();
    expect(await events()).toEqual(bare);
    expect(bare).toContain('enqueue');
    await settled(queues.opened[0]);
  });

  test('never waits with waitForConnections off', async () => {
    const queues = hook();
    const pool = openPool({ connectionLimit: 2, waitForConnections: false });
    const first = await pool.getConnection();
    queues.opened[0].setLimit(1);
    const second = await pool.getConnection();
    await expect(pool.getConnection()).rejects.toMatchObject({ code: 'POOL_CONNLIMIT' });
    for (const connection of [first, second]) connection.release();
    await settled(queues.opened[0]);
  });

  test('a connection that is destroyed on its way to a waiter frees its slot', async () => {
    const queues = hook();
    const pool = openPool();
    const connection = await pool.getConnection();
    const next = pool.getConnection();
    connection.release();
    connection.destroy();
    (await next).release();
    await settled(queues.opened[0]);
  });

  test('a waiter that mysql2 sends round again takes no second lease', async () => {
    const pool = openPool();
    const unseen = await pool.getConnection();
    const queues = hook();
    const call = pool.query('select 1 as one');
    unseen.destroy();
    expect((await call)[0]).toEqual([{ one: 1 }]);
    expect(queues.opened[0].callers).toHaveLength(1);
    await settled(queues.opened[0]);
  });

  test('a pool with no limit has no size', async () => {
    const queues = hook();
    await openPool({ connectionLimit: 0 }).query('select 1');
    expect(queues.opened).toMatchObject([{ size: Infinity }]);
  });
}

export function mongodbCases(server) {
  test('a pool that is cleared fails its waiters at once', async () => {
    const queues = hook();
    const pool = load('./mongodb.cjs').open(load('mongodb'), { url: server().url, size: 1 });
    const held = await pool.hold();
    const call = outcome(pool.query());
    await eventually(() => expect(queues.opened[0].waiting).toBe(1));
    for (const each of pool.subject.topology.s.servers.values()) each.pool.clear();
    expect(await call).toMatchObject({ error: 'PoolClearedError' });
    held.release();
    await settled(queues.opened[0]);
    await pool.end();
  });
}

export function genericPoolCases() {
  test("the app's priorities come before classes, and keep their own order", async () => {
    const queues = hook();
    const factory = { create: async () => ({}), destroy: async () => {} };
    const pool = load('generic-pool').createPool(factory, { max: 1, priorityRange: 3 });
    const held = await pool.acquire();
    const served = [];
    const callers = [
      ['a', 1, 'low'],
      ['b', 1, 'low'],
      ['c', 99, 'critical'],
      ['d', 1, 'critical'],
      ['e', 0, 'low'],
      ['f', undefined, 'low'],
    ];
    const calls = callers.map(([name, rank, priority]) =>
      asPriority(priority, () => pool.use(async () => served.push(name), rank)),
    );
    await nextTurn();
    await pool.release(held);
    await Promise.all(calls);
    expect(served.join('')).toBe('efdabc');
    await settled(queues.opened[0]);
  });
}
