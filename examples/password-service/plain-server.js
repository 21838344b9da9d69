// The same service on node:http. `spillway demo` runs it where Express is not installed.
import { createServer } from 'node:http';
import { generatePassword } from './passwords.js';

const PASSWORD_ROUTES = new Set(['POST /reset', 'GET /password', 'GET /suggestion']);

const server = createServer((request, response) => {
  const route = `${request.method} ${request.url}`;
  if (route === 'GET /health') response.end('ok');
  else if (!PASSWORD_ROUTES.has(route)) response.writeHead(404).end();
  else response.setHeader('content-type', 'application/json').end(JSON.stringify(generatePassword()));
});

server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(`port ${server.address().port}`));
