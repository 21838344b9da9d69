// node server.mjs express|fastify [peer]. A hello-world app that reports its CPU time and requests when asked.
const [host, peer] = process.argv.slice(2);
const LIMIT = 1_000_000_000;
let requests = 0;

async function startExpress() {
  const app = (await import('express')).default();
  if (peer) app.use((await import('express-rate-limit')).rateLimit({ limit: LIMIT, windowMs: 60_000 }));
  app.get('/', (request, response) => void (requests++, response.end('hello')));
  return new Promise((resolve) => {
    const server = app.listen(0, '127.0.0.1', () => resolve(server));
  });
}

async function startFastify() {
  const app = (await import('fastify')).default();
  if (peer) await app.register(import('@fastify/rate-limit'), { max: LIMIT, timeWindow: 60_000 });
  app.get('/', (request, reply) => void (requests++, reply.send('hello')));
  await app.listen({ port: 0, host: '127.0.0.1' });
  return app.server;
}

const server = await (host === 'express' ? startExpress() : startFastify());
// The connections sit idle while the other servers take their turns.
server.keepAliveTimeout = 0;
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send({ cpuUs: user + system, requests });
});
console.log(`port ${server.address().port}`);
