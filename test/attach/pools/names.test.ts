import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { databaseName } from '../../../src/attach/pools/names.ts';

beforeEach(() => {
  for (const name of ['PGHOST', 'PGPORT', 'PGDATABASE']) vi.stubEnv(name, undefined);
  vi.stubEnv('PGUSER', 'alice');
});
afterEach(() => void vi.unstubAllEnvs());

test.each([
  ['postgres://alice:hunter2@db/shop', 'postgres db:5432/shop'],
  ['postgresql://alice:hunter2@db:6432/shop?sslmode=require', 'postgres db:6432/shop'],
  ['postgres://alice:hun@ter2@[::1]:5/shop', 'postgres [::1]:5/shop'],
  ['postgres://db/shop?user=alice&password=hunter2', 'postgres db:5432/shop'],
  ['postgres://alice:hunter2@db', 'postgres db:5432'],
  ['postgres://alice:hunter2@/shop?host=/home/alice/run', 'postgres socket/shop'],
  ['postgres://alice:hunter2@%2Fhome%2Falice/shop', 'postgres socket/shop'],
  ['socket://alice:hunter2@/home/alice?db=shop', 'postgres socket/shop'],
  ['/home/alice/run shop', 'postgres socket/shop'],
  ['postgres://db/shop;password=hunter2', 'postgres db:5432'],
  ['postgres://alice:12/hunter2@db/shop', 'postgres'],
  ['postgres://alice:hunter2', 'postgres'],
  ['host=db user=alice password=hunter2', 'postgres'],
])('%s is named %s', (connectionString, name) => {
  expect(databaseName('postgres', { connectionString })).toBe(name);
});

test.each([
  ['postgresql', { host: 'db', database: 'shop', user: 'alice' }, 'postgres db:5432/shop'],
  ['postgres', {}, 'postgres localhost:5432'],
  ['postgres', { host: 'alice:hunter2@db' }, 'postgres'],
  ['mysql', { host: 'db', database: 'shop' }, 'mysql db:3306/shop'],
  ['mysql', { host: 'localhost', socketPath: '/home/alice/socket', database: 'shop' }, 'mysql socket/shop'],
  ['mongodb', { host: '::1', port: 27017 }, 'mongodb [::1]:27017'],
  ['sqlite3', { filename: '/home/alice/shop.db' }, 'sqlite3'],
])('%s with %o is named %s', (dialect, settings, name) => {
  expect(databaseName(dialect, settings)).toBe(name);
});

test("PostgreSQL's environment fills the gaps", () => {
  vi.stubEnv('PGHOST', 'db').stubEnv('PGPORT', '6432').stubEnv('PGDATABASE', 'shop');
  expect(databaseName('postgres', {})).toBe('postgres db:6432/shop');
});

test('no password changes the name, however badly it is escaped', () => {
  const password = fc.array(fc.constantFrom(...'@/:?#&=[]%1x ', 'host=', 'db=')).map((parts) => parts.join(''));
  fc.assert(
    fc.property(password, (text) => {
      const name = databaseName('postgres', { connectionString: `postgres://alice:${text}@db/shop` });
      expect(['postgres db:5432/shop', 'postgres']).toContain(name);
    }),
    { numRuns: 2000 },
  );
});
