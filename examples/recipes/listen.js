import { createServer } from 'node:http';

export function listen(handler) {
  const server = createServer(handler);
  server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(`port ${server.address().port}`));
}
