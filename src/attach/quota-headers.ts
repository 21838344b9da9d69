import type { ServerResponse } from 'node:http';
import type { QuotaClaim } from '../engine/quotas/quotas.ts';
import { isFailure } from './quota-outcomes.ts';
import { defineMethod } from './replace-method.ts';

const CLAIM = Symbol('spillway.claim');

interface Response extends ServerResponse {
  [CLAIM]?: QuotaClaim;
  /** Node's last step before a response's head is fixed, whichever way the app set its headers. */
  _storeHeader(firstLine: string, headers: unknown): void;
}

let watchingHeads = false;

/**
 * As an HTTP/1 response's head is written, adds the claim's headers and tells it the status. `setHeader` would cost
 * several times more, and would change what the app's own `writeHead` does: with a raw list, it would keep only the
 * last Set-Cookie.
 */
export function attachClaim(response: ServerResponse, claim: QuotaClaim): void {
  if (!watchingHeads) watchHeads();
  (response as Response)[CLAIM] = claim;
}

export function hasClaim(response: ServerResponse): boolean {
  return (response as Response)[CLAIM] !== undefined;
}

function watchHeads(): void {
  watchingHeads = true;
  const prototype = process.getBuiltinModule('node:http').ServerResponse.prototype as Response;
  const original = prototype._storeHeader;
  defineMethod(prototype, '_storeHeader', function _storeHeader(this: Response, firstLine: string, headers: unknown) {
    const claim = this[CLAIM];
    original.call(this, claim ? firstLine + claim.headerLines : firstLine, headers);
    if (claim?.awaitsAnswer) claim.answered(isFailure(this.statusCode));
  });
}
