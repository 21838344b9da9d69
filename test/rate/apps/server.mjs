// node server.mjs [WORKERS]. It answers with its process id, and prints any message that reaches the app.
import cluster from 'node:cluster';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const workers = Number(process.argv[2] ?? 0);

if (cluster.isPrimary && workers > 0) {
  // WORKER_PRELOAD stands for a process manager that loads the agent only in the workers.
  if (process.env.WORKER_PRELOAD) cluster.setupPrimary({ execArgv: ['--require', 'spillway/register'] });
  let listening = 0;
  cluster.on('message', (worker, message) => console.log(`primary heard ${JSON.stringify(message)}`));
  cluster.on('listening', (worker, { port }) => {
    worker.send('hello');
    if (++listening === workers) console.log(`port ${port}`);
  });
  for (let forked = 0; forked < workers; forked++) cluster.fork();
} else {
  const { rateLimiter } = await import('spillway');
  const inCode = process.env.IN_CODE && rateLimiter({ allow: process.env.IN_CODE, shared: true });
  if (cluster.isWorker) process.on('message', (message) => process.send(`echo of ${JSON.stringify(message)}`));
  const server = createServer(async (request, response) => {
    if (request.url === '/raw') response.writeHead(200, ['set-cookie', 'a=1', 'set-cookie', 'b=2']);
    if (request.url === '/wrong') response.statusCode = (await sleep(100), 401);
    if (request.url === '/slow') await sleep(300);
    if (request.url === '/reset') await inCode.reset('user');
    if (request.url === '/in-code' && !(await inCode.take('user')).allowed) response.statusCode = 429;
    response.end(String(process.pid));
  });
  server.listen(0, '127.0.0.1', () => cluster.isPrimary && console.log(`port ${server.address().port}`));
}
