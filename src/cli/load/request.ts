import { validateHeaderName, validateHeaderValue } from 'node:http';

/** One kind of request in a load. */
export interface RequestKind {
  /** Kinds with the same name are counted together. Default: the path. */
  readonly name?: string;
  /** Its weight in the mix. Default 1. */
  readonly share?: number;
  readonly method?: string;
  /** Default: the path and query of the load's URL. */
  readonly path?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
  /** Overrides the load's timeout: a short one makes a client that aborts. */
  readonly timeoutMs?: number;
  /** False opens a connection for each request. */
  readonly keepAlive?: boolean;
}

/** A kind of request, encoded once and written many times. */
export interface WireRequest {
  readonly name: string;
  readonly share: number;
  readonly method: string;
  readonly bytes: Buffer;
  readonly timeoutMs: number | undefined;
  readonly keepAlive: boolean;
}

export function parseTarget(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new Error('The URL must start with http:// or https://, as in http://localhost:3000/');
  }
  return url;
}

export function encodeRequest(url: URL, kind: RequestKind): WireRequest {
  const { share = 1, keepAlive = true, timeoutMs, path = url.pathname + url.search } = kind;
  const method = (kind.method ?? (kind.body === undefined ? 'GET' : 'POST')).toUpperCase();
  if (!/^[A-Z-]+$/.test(method)) throw new Error(`${JSON.stringify(kind.method)} is not an HTTP method`);
  if (!/^\/[!-~]*$/.test(path)) throw new Error(`The path ${JSON.stringify(path)} must start with / and be encoded`);
  if (!(share > 0 && share < Infinity)) throw new Error(`A request's share must be above 0, not ${share}`);

  const body = Buffer.from(kind.body ?? '');
  const headers = new Map([['host', url.host]]);
  if (url.username || url.password) {
    const credentials = decodeURIComponent(`${url.username}:${url.password}`);
    headers.set('authorization', `Basic ${Buffer.from(credentials).toString('base64')}`);
  }
  for (const [name, value] of Object.entries(kind.headers ?? {})) {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    headers.set(name.toLowerCase(), value);
  }
  if (body.length > 0 || (method !== 'GET' && method !== 'HEAD')) headers.set('content-length', String(body.length));
  if (!keepAlive) headers.set('connection', 'close');

  const lines = [`${method} ${path} HTTP/1.1`, ...[...headers].map(([name, value]) => `${name}: ${value}`)];
  const bytes = Buffer.concat([Buffer.from(`${lines.join('\r\n')}\r\n\r\n`, 'latin1'), body]);
  return { name: kind.name ?? path, share, method, bytes, timeoutMs, keepAlive };
}
