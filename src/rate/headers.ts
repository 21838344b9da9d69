import type { Rate } from '../base/rate.ts';
import type { Verdict } from './verdict.ts';

/** Writes one limit's items of the RateLimit and RateLimit-Policy fields (draft-ietf-httpapi-ratelimit-headers-11). */
export class RateLimitFields {
  readonly policy: string;
  readonly #start: string;

  constructor(name: string, { count, windowMs }: Rate) {
    // A structured field's string holds printable ASCII only.
    const printable = name.replace(/[^ -~]+/gu, (text) => encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd')));
    const quoted = `"${printable.replace(/["\\]/g, '\\$&')}"`;
    // The window is optional, and can only be whole seconds.
    const window = windowMs % 1000 === 0 ? `;w=${windowMs / 1000}` : '';
    // Joined, since V8 keeps a concatenation as a tree, and would walk it for every response.
    this.policy = [quoted, ';q=', count, window].join('');
    this.#start = [quoted, ';r='].join('');
  }

  state({ allowed, remaining, resetMs, retryAfterMs }: Verdict): string {
    const untilMs = allowed || retryAfterMs === Infinity ? resetMs : retryAfterMs;
    return `${this.#start}${remaining};t=${Math.ceil(untilMs / 1000)}`;
  }
}
