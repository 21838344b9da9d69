import type { ServerResponse } from 'node:http';

const LINES = Symbol('spillway.quotaLines');

interface Response extends ServerResponse {
  [LINES]: string;
  /** Node's last step before a response's head is fixed, whichever way the app set its headers. */
  _storeHeader(firstLine: string, headers: unknown): void;
}

/**
 * Adds a claim's headers to an HTTP/1 response as its head is written. `setHeader` would cost several times more,
 * and would change what the app's own `writeHead` does: with a raw list, it would keep only the last Set-Cookie.
 */
export function addQuotaHeaders(response: ServerResponse, headers: readonly string[]): void {
  if (headers.length === 0) return;
  let lines = '';
  for (let at = 0; at < headers.length; at += 2) lines += `${headers[at]}: ${headers[at + 1]}\r\n`;
  (response as Response)[LINES] = lines;
  (response as Response)._storeHeader = storeHeader;
}

function storeHeader(this: Response, firstLine: string, headers: unknown): void {
  (Object.getPrototypeOf(this) as Response)._storeHeader.call(this, firstLine + this[LINES], headers);
}
