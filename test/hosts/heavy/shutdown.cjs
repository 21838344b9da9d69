// Each way to shut down gracefully, on a server whose answers wait until it has begun to.
const http = require('node:http');

let stop;
let stopping;
const begun = new Promise((resolve) => (stopping = resolve));
const work = () => begun.then(() => require('node:timers/promises').setTimeout(5, 'done'));

async function listen(server) {
  server.on('request', async (request, response) => response.end(await work()));
  await require('node:events').once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

const STYLES = {
  close() {
    const server = http.createServer({ keepAliveTimeout: 100 });
    stop = () => server.close();
    return listen(server);
  },
  stoppable() {
    const server = require('stoppable')(http.createServer());
    stop = () => server.stop();
    return listen(server);
  },
  'http-terminator'() {
    const server = http.createServer();
    const terminator = require('http-terminator').createHttpTerminator({ server, gracefulTerminationTimeout: 30_000 });
    stop = () => terminator.terminate();
    return listen(server);
  },
  'destroying idle sockets'() {
    const server = http.createServer({ keepAliveTimeout: 100 });
    const idle = new Set();
    server.on('connection', (socket) => idle.add(socket)).on('request', ({ socket }) => idle.delete(socket));
    stop = () => {
      for (const socket of idle) socket.destroy();
      server.close();
    };
    return listen(server);
  },
  async Fastify() {
    const app = require('fastify')({ keepAliveTimeout: 100 }).get('/', work);
    await app.listen({ port: 0, host: '127.0.0.1' });
    stop = () => app.close();
    return app.server;
  },
  async hapi() {
    const server = require('@hapi/hapi').server({ port: 0, host: '127.0.0.1' });
    server.route({ method: 'GET', path: '/', handler: work });
    await server.start();
    stop = () => server.stop({ timeout: 30_000 });
    return server.listener;
  },
};

const [style, expected] = process.argv.slice(2);
STYLES[style]().then((server) => {
  console.log(`port ${server.address().port}`);
  const timer = setInterval(() => {
    const { inFlight, queued } = require('../../../dist/index.cjs').start().snapshot();
    if (inFlight + queued < expected) return;
    clearInterval(timer);
    stop();
    setTimeout(stopping, 20);
  }, 5);
});
