// A server and a BullMQ worker with a deep backlog: node worker.mjs marked|unmarked at-once|after-await
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { spin } from '../support/work.mjs';
import { COSTS, POOL_SIZE } from './costs.mjs';

const require = createRequire(new URL('../../examples/recipes/', import.meta.url));
const { Queue, Worker } = require('bullmq');
const { Redis } = require('ioredis');
const { Pool } = require('pg');

const [marking, timing] = process.argv.slice(2);
const { DATABASE_URL, REDIS_URL } = process.env;
// Importing the package has a cost, which an app with unmarked jobs would not pay.
const background = marking === 'marked' ? (await import('spillway')).background : (task) => task();
const pool = DATABASE_URL && new Pool({ connectionString: DATABASE_URL, max: POOL_SIZE });
const { requestMs, jobMs } = pool ? COSTS.pool : COSTS.loop;
const redis = new Redis(REDIS_URL);
const connection = new Redis(REDIS_URL, { maxRetriesPerRequest: null });

async function work(ms) {
  if (timing === 'after-await') await redis.ping();
  if (pool) await pool.query('select pg_sleep($1)', [ms / 1000]);
  else spin(ms);
}

const counts = { done: 0, failed: 0 };
const name = `backlog-${process.pid}`;
const queue = new Queue(name, { connection });
await queue.pause();
await queue.addBulk(Array.from({ length: 3000 }, () => ({ name: 'job' })));
const worker = new Worker(name, () => background(() => work(jobMs)), { connection, concurrency: 20 });
worker.on('completed', () => counts.done++).on('failed', () => counts.failed++);

const server = createServer(async (request, response) => {
  await work(requestMs);
  response.end('done');
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
process.on('message', (message) =>
  message === 'run' ? queue.resume() : process.send({ ...counts, atMs: performance.now() }),
);
