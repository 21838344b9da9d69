import type { ServerResponse } from 'node:http';
import type { QuotaClaim } from '../engine/quotas/quotas.ts';
import { isFailure } from './quota-outcomes.ts';

interface Response extends ServerResponse {
  /** Node's last step before a response's head is fixed, whichever way the app set its headers. */
  _storeHeader(firstLine: string, headers: unknown): void;
}

/**
 * Adds a claim's headers to an HTTP/1 response as its head is written. `setHeader` would cost several times more,
 * and would change what the app's own `writeHead` does: with a raw list, it would keep only the last Set-Cookie.
 */
export function addQuotaHeaders(response: ServerResponse, claim: QuotaClaim): void {
  const { headers, awaitsAnswer } = claim;
  if (headers.length === 0 && !awaitsAnswer) return;
  // A claim has these two or none. Spelling out their names leaves V8 fewer pieces to join.
  const lines = headers.length === 0 ? '' : `RateLimit: ${headers[1]}\r\nRateLimit-Policy: ${headers[3]}\r\n`;
  const storeHeader = (response as Response)._storeHeader;
  (response as Response)._storeHeader = function (firstLine, appHeaders) {
    storeHeader.call(this, firstLine + lines, appHeaders);
    if (awaitsAnswer) claim.answered(isFailure(this.statusCode));
  };
}
