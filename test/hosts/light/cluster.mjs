import cluster from 'node:cluster';

const WORKERS = 2;

if (cluster.isPrimary) {
  let listening = 0;
  cluster.on('listening', (worker, { port }) => ++listening === WORKERS && console.log(`port ${port}`));
  process.once('SIGTERM', () => cluster.disconnect());
  for (let started = 0; started < WORKERS; started++) cluster.fork();
} else {
  const { app } = await import('./express-app.mjs');
  app.listen(0, '127.0.0.1');
}
