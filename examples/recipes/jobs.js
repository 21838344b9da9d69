// BullMQ: a worker shares a process with a server, and takes what its requests leave.
import { Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { background } from 'spillway';
import { listen } from './listen.js';
import { work } from './work.js';

const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
// The concurrency is only a ceiling: the agent finds how many may run at once.
new Worker('mail', (job) => background(() => work(job.data)), { connection, concurrency: 20 });

listen(async (request, response) => response.end(await work()));
