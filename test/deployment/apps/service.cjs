// Answers with its process and thread. /in-code has a limit of its own, and /end ends the worker that gets it.
const { createServer } = require('node:http');
const { threadId } = require('node:worker_threads');

const inCode = process.env.IN_CODE && require('spillway').rateLimiter({ allow: process.env.IN_CODE, shared: true });
const server = createServer(async (request, response) => {
  if (request.url === '/in-code' && !(await inCode.take('user')).allowed) response.statusCode = 429;
  if (request.url === '/busy') for (const end = performance.now() + 5; performance.now() < end;);
  response.end(`${process.pid}:${threadId}`, () => request.url === '/end' && process.exit());
});
server.listen(Number(process.env.PORT ?? 0), '127.0.0.1', () => console.log(`port ${server.address().port}`));
