// Stands in for what an operation does: a query if DATABASE_URL is set, and otherwise computing.
import pg from 'pg';

const { DATABASE_URL } = process.env;
const pool = DATABASE_URL && new pg.Pool({ connectionString: DATABASE_URL, max: 10 });
if (pool) await pool.query('create table if not exists example_orders (cents integer)');

/** Holds one of 10 connections for 50 ms, or the event loop for 10 ms. */
export async function work() {
  if (pool) await pool.query('select count(*), pg_sleep(0.05) from example_orders');
  else for (const untilMs = performance.now() + 10; performance.now() < untilMs;);
  return 'done';
}
