// node hello.mjs [USE], where USE names a function of the API that every request goes through.
import { createServer } from 'node:http';

const [use] = process.argv.slice(2);
const { classify, current, withPriority } = use ? await import('spillway') : {};

const hello = (request, response) => response.end('hello');
const handlers = {
  current: (request, response) => response.end(current().degraded ? 'hi' : 'hello'),
  withPriority: (request, response) => withPriority('low', () => hello(request, response)),
};
if (use === 'classify') classify((request) => ({ priority: request.headers['x-plan'] === 'free' ? 'low' : 'high' }));

const server = createServer(handlers[use] ?? hello);
server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () => console.log(`port ${server.address().port}`));

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send({ cpuMs: (user + system) / 1000, rssBytes: process.memoryUsage.rss() });
});
