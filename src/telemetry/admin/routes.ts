import type { IncomingMessage, RequestListener } from 'node:http';
import type { Reporter } from '../../base/reporter.ts';
import { library } from '../../platform/library.ts';
import type { Status } from './status.ts';

export interface AdminContent {
  metrics(): Promise<string>;
  status(after: number): Promise<Status>;
  /** Lower-case names by which the port may be reached, besides addresses and localhost. */
  allowedHosts(): readonly string[];
}

interface Answer {
  readonly status: number;
  readonly type: string;
  readonly body: string;
}

const PAGE_FILES = new Map([
  ['/', { file: 'index.html', type: 'text/html' }],
  ['/page.js', { file: 'page.js', type: 'text/javascript' }],
  ['/page.css', { file: 'page.css', type: 'text/css' }],
]);

const COMMON_HEADERS = {
  allow: 'GET, HEAD',
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
};

const plain = (status: number, text: string): Answer => ({ status, type: 'text/plain', body: `${text}\n` });

/** The admin port's handler. Nothing that it serves changes anything. */
export function createAdminHandler(content: AdminContent, reporter: Reporter): RequestListener {
  async function answer({ method, url = '', headers }: IncomingMessage): Promise<Answer> {
    if (!isAllowedHost(headers.host, content.allowedHosts())) {
      return plain(403, 'This host name is not allowed. Use an IP address, or add the name to admin.allowedHosts.');
    }
    if (method !== 'GET' && method !== 'HEAD') return plain(405, 'This port is read-only.');
    const [path = '', query] = url.split('?', 2);
    if (path === '/metrics') return { status: 200, type: 'text/plain; version=0.0.4', body: await content.metrics() };
    if (path === '/status') {
      const status = await content.status(Number(new URLSearchParams(query).get('after')) || 0);
      return { status: 200, type: 'application/json', body: JSON.stringify(status) };
    }
    const page = PAGE_FILES.get(path);
    if (!page) return plain(404, 'This port serves /, /status and /metrics.');
    return { status: 200, type: page.type, body: library<Record<string, string>>('spillway/page')[page.file]! };
  }

  return (request, response) => {
    answer(request)
      .catch((error: unknown) => {
        reporter.fault('admin', error);
        return plain(500, 'The agent had a fault, which is in its log.');
      })
      .then(({ status, type, body }) => {
        response.writeHead(status, { ...COMMON_HEADERS, 'content-type': `${type}; charset=utf-8` });
        // Not chained: restify's `writeHead` returns nothing.
        response.end(body);
      })
      .catch((error: unknown) => reporter.fault('admin', error));
  };
}

/**
 * A web page can point its own name at this port (DNS rebinding) and then read it as its own origin.
 * That takes a name, so any address is safe, and names must be listed.
 */
export function isAllowedHost(header: string | undefined, names: readonly string[]): boolean {
  const found = /^(?:\[([^\]]+)\]|([^:]+?)\.?)(?::\d*)?$/.exec(header?.toLowerCase() ?? '');
  const host = found?.[1] ?? found?.[2];
  if (host === undefined) return false;
  return host === 'localhost' || names.includes(host) || process.getBuiltinModule('node:net').isIP(host) !== 0;
}
