import type { Rate } from '../base/rate.ts';
import type { Verdict } from './verdict.ts';

/** Writes one limit's items of the RateLimit and RateLimit-Policy fields (draft-ietf-httpapi-ratelimit-headers-11). */
export class RateLimitFields {
  readonly policy: string;
  readonly #start: string;
  readonly #linesStart: string;
  /** What follows `r` in the lines, for the last value of `t`. */
  #linesEnd = '';
  #linesSeconds = -1;

  constructor(name: string, { count, windowMs }: Rate) {
    // A structured field's string holds printable ASCII only.
    const printable = name.replace(/[^ -~]+/gu, (text) => encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd')));
    const quoted = `"${printable.replace(/["\\]/g, '\\$&')}"`;
    // The window is optional, and can only be whole seconds.
    const window = windowMs % 1000 === 0 ? `;w=${windowMs / 1000}` : '';
    // Joined, since V8 keeps a concatenation as a tree, and would walk it for every response.
    this.policy = [quoted, ';q=', count, window].join('');
    this.#start = [quoted, ';r='].join('');
    this.#linesStart = ['RateLimit: ', this.#start].join('');
  }

  state(verdict: Verdict): string {
    return `${this.#start}${verdict.remaining};t=${secondsOf(verdict)}`;
  }

  /** Both fields as HTTP/1 lines, for a response that has no other limit. */
  lines(verdict: Verdict): string {
    const seconds = secondsOf(verdict);
    if (seconds !== this.#linesSeconds) {
      this.#linesSeconds = seconds;
      this.#linesEnd = [';t=', seconds, '\r\nRateLimit-Policy: ', this.policy, '\r\n'].join('');
    }
    return this.#linesStart + verdict.remaining + this.#linesEnd;
  }
}

function secondsOf({ allowed, resetMs, retryAfterMs }: Verdict): number {
  return Math.ceil((allowed || retryAfterMs === Infinity ? resetMs : retryAfterMs) / 1000);
}
