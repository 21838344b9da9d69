// A small shop to watch under load. Reports and checkouts share one database pool; the other routes use the CPU.
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { current, guard } from 'spillway';

const POOL_SIZE = 10;
const waiting = [];
let busy = 0;

async function query(ms) {
  if (busy < POOL_SIZE) busy++;
  else await new Promise((resolve) => waiting.push(resolve));
  await sleep(ms);
  if (waiting.length > 0) waiting.shift()();
  else busy--;
}

function compute(ms) {
  const until = performance.now() + ms;
  while (performance.now() < until);
}

async function charge() {
  await sleep(5);
  if (process.env.PAYMENTS === 'down') throw new Error('The payment provider is down.');
}

const app = express();
app.post('/login', (request, response) => response.json({ token: 'example' }));
app.get('/products/:id', (request, response) => {
  compute(1);
  response.json({ id: request.params.id });
});
app.get('/search', (request, response) => {
  const { degraded } = current();
  compute(degraded ? 1 : 3);
  response.json({ results: [], cached: degraded });
});
app.get('/reports', async (request, response) => {
  await query(50);
  response.json({ rows: [] });
});
app.post('/checkout', async (request, response) => {
  compute(2);
  await query(10);
  const paid = await guard('payments', charge, { breaker: true, maxConcurrency: 50 }).then(
    () => true,
    () => false,
  );
  response.status(paid ? 200 : 502).json({ paid });
});

const server = app.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(`port ${server.address().port}`));
