import type { RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Reporter } from '../../base/reporter.ts';
import { exclude } from '../../platform/own-servers.ts';

export interface AdminPort {
  /** Tries to listen, unless it already does. */
  open(): void;
  close(): void;
}

const MAX_CONNECTIONS = 256;
const REQUEST_TIMEOUT_MS = 10_000;

/** A server that neither holds the process open nor, when its port is busy, stops it. */
export function createAdminPort(
  { host, port }: { readonly host: string; readonly port: number },
  handler: RequestListener,
  reporter: Reporter,
): AdminPort {
  const options = { requestTimeout: REQUEST_TIMEOUT_MS, headersTimeout: REQUEST_TIMEOUT_MS };
  const server = process.getBuiltinModule('node:http').createServer(options).unref();
  exclude(server);
  server.maxConnections = MAX_CONNECTIONS;
  let opening = false;
  let lastFailure: string | undefined;

  server.on('request', handler);
  server.on('connection', (socket) => socket.unref());
  server.on('listening', () => {
    const bound = server.address() as AddressInfo;
    const address = bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
    opening = false;
    reporter.log('info', 'admin', `live page at http://${address}:${bound.port}/, with /status and /metrics`);
  });
  server.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    opening = false;
    if (message === lastFailure) return;
    lastFailure = message;
    const cause = code === 'EADDRINUSE' ? 'the port is in use' : message;
    reporter.log('warn', 'admin', `no live page or /metrics on ${host}:${port} yet: ${cause}. The app is unaffected`);
  });

  return {
    open() {
      if (opening || server.listening) return;
      opening = true;
      // A cluster worker would otherwise share the port, and each scrape would see a different worker.
      server.listen({ host, port, exclusive: true });
    },
    close() {
      // A listen that is still looking up its host may complete after the close.
      server.removeAllListeners('listening').on('listening', () => server.close());
      server.close();
      server.closeAllConnections();
    },
  };
}
