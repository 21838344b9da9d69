import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { onTestFinished } from 'vitest';

/** Serves on loopback until the test ends, over TLS if `credentials` are given. */
export async function serve(handler, credentials) {
  const server = credentials ? https.createServer(credentials, handler) : http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `${credentials ? 'https' : 'http'}://127.0.0.1:${server.address().port}` };
}
