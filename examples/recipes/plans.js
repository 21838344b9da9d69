// Express: a request's class follows from the plan in its session, which is in Redis.
import { parse } from 'cookie';
import express from 'express';
import { Redis } from 'ioredis';
import { admit, ShedError } from 'spillway';
import { listen } from './listen.js';
import { work } from './work.js';

const redis = new Redis(process.env.REDIS_URL);
const app = express();

app.use('/api', async ({ headers }, response, next) => {
  const { sid } = parse(headers.cookie ?? '');
  const session = sid && JSON.parse(await redis.get(`session:${sid}`));
  await admit({ priority: session?.plan === 'paid' ? 'high' : 'low', caller: session?.user });
  next();
});

app.get('/api/search', async (request, response) => response.json(await work()));

// Express would send the same status and headers without this, but it would log each refusal.
app.use((error, request, response, next) => {
  if (!(error instanceof ShedError)) return next(error);
  response.status(error.status).set(error.headers).json({ error: error.message });
});

listen(app);
