import { once } from 'node:events';
import { createServer } from 'node:http';

/**
 * Stands in for a database in the pool contract. `/` answers 1, `/nothing` is refused, `/kill` closes the connection,
 * and `/hold` keeps its response open until `/release/N`, where N is its `held-as` header.
 */
export async function startHttpServer() {
  const held = [];
  const server = createServer(({ url, socket }, response) => {
    if (url === '/kill') socket.destroy();
    else if (url === '/nothing') response.writeHead(404).end('There is nothing here.');
    else if (url === '/hold') response.writeHead(200, { 'held-as': held.push(response) - 1 }).flushHeaders();
    else {
      if (url.startsWith('/release/')) held[url.split('/')[2]].end();
      response.end('1');
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}/`, stop: () => server.close().closeAllConnections() };
}
