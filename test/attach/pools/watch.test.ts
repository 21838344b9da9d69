// contract.test.ts gives watchPool() each library, in a bundle.
import { expect, test } from 'vitest';
import { watchPool } from '../../../src/attach/pools/watch.ts';
import { createQueues } from './queues.ts';
import { hook, load, settled } from './support.ts';

const openPool = () => load('generic-pool').createPool({ create: async () => ({}), destroy: async () => {} });
const use = (pool) => pool.use(async () => 'used');

test.each([
  ['nothing', undefined],
  ['null', null],
  ['a connection string', 'postgres://db/shop'],
  ['a look-alike', { acquire() {}, release() {}, connect() {} }],
  ['a client', new (load('pg').Client)()],
  ['a class', load('pg').Pool],
  ['a knex instance with no pool', load('knex')({ client: 'pg' })],
])('refuses %s', (_, target) => {
  expect(() => watchPool(createQueues(), target)).toThrow(
    new TypeError(
      'watchPool() takes a pg.Pool, a mysql2 pool, a knex or Sequelize instance, a generic-pool or a MongoClient.',
    ),
  );
});

test.each(['', ' ', 7])('refuses the name %o', (name) => {
  expect(() => watchPool(createQueues(), openPool(), { name })).toThrow(/must be a string/);
});

test('only renames a pool that is watched already, and loses no waiter', async () => {
  const queues = hook();
  const pool = openPool();
  const held = await pool.acquire();
  const waiter = use(pool);
  watchPool(queues, pool, { name: 'orders' });
  watchPool(queues, pool, { name: 'orders' });
  watchPool(queues, pool);
  const later = use(pool);
  await pool.release(held);
  expect(await Promise.all([waiter, later])).toEqual(['used', 'used']);
  expect(queues.opened).toMatchObject([
    { name: 'generic-pool', closed: true },
    { name: 'orders', closed: false, callers: { length: 1 } },
  ]);
  for (const queue of queues.opened) await settled(queue);
});

test('a call takes one lease after a restart, though a tracer kept the first wrapper', async () => {
  const { prototype } = load('generic-pool').Pool;
  const original = prototype.acquire;
  const queues = hook();
  const wrapped = prototype.acquire;
  prototype.acquire = function (priority) {
    return wrapped.call(this, priority);
  };
  queues.unhook();
  hook(queues);
  await use(openPool());
  queues.unhook();
  prototype.acquire = original;
  expect(queues.opened).toMatchObject([{ endings: ['success'] }]);
});

test('removing the hooks puts every method back', () => {
  const prototypes = [load('pg-pool'), load('generic-pool').Pool, load('node:module')].map((each) => each.prototype);
  const describe = () => prototypes.map((prototype) => Object.getOwnPropertyDescriptors(prototype));
  const before = describe();
  const queues = hook();
  expect(describe()[0].connect).not.toEqual(before[0].connect);
  queues.unhook();
  expect(describe().map(Object.entries)).toEqual(before.map(Object.entries));
});
