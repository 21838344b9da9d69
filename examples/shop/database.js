import { readFileSync } from 'node:fs';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 });
pool.on('error', (error) => console.error(`An idle connection failed: ${error.message}`));
await pool.query(readFileSync(new URL('schema.sql', import.meta.url), 'utf8'));

/**
 * Gives the rows of a statement that takes about `ms`. The tables are tiny, so the server sleeps for the time that
 * large ones would keep it waiting on its disks.
 */
export async function query(ms, text, values = [], client = pool) {
  const seconds = (ms * (0.5 + Math.random())) / 1000;
  const slowed = `with result as (${text}) select (select json_agg(result) from result) as rows from pg_sleep(${seconds})`;
  const { rows } = await client.query(slowed, values);
  return rows[0].rows ?? [];
}

/** Runs `work` in a transaction, and gives it the `query` to use there. */
export async function transaction(work) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    const result = await work((ms, text, values) => query(ms, text, values, client));
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback');
    throw error;
  } finally {
    client.release();
  }
}
