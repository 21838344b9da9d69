import { isError } from '../base/errors.ts';

/**
 * How a call ended.
 * - `success`: it did its job, even if the answer was no.
 * - `failure`, `timeout`: it is broken, or did not answer in time.
 * - `busy`, `limited`: it answered 503, or 429.
 * - `abandoned`: the caller gave up, which says nothing of the other side.
 */
export type Outcome = 'success' | 'failure' | 'timeout' | 'busy' | 'limited' | 'abandoned';

/** The fields by which common clients describe an error or a response. */
interface Described {
  readonly name?: unknown;
  readonly code?: unknown;
  readonly cause?: unknown;
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly response?: unknown;
  readonly headers?: { get?(name: string): unknown; readonly 'retry-after'?: unknown };
}

const TIMEOUT_CODE = /^(ETIMEDOUT|ECONNABORTED|UND_ERR_\w+_TIMEOUT)$/;
/** Bad arguments and bodies, closed clients, aborts and the agent's own refusals. */
const CALLERS_CODE =
  /^(ABORT_ERR|ERR_(INVALID_|SPILLWAY_|STREAM_|CANCELED).*|UND_ERR_(ABORT(ED)?|INVALID_\w+|DESTROYED|CLOSED|NOT_SUPPORTED|REQ_\w+))$/;

export function outcomeOfStatus(status: number): Outcome {
  if (status === 503) return 'busy';
  if (status === 429) return 'limited';
  return status >= 500 && status !== 501 ? 'failure' : 'success';
}

export function isTimeout(error: unknown): boolean {
  return [error, (error as Described | undefined)?.cause].some((link) => {
    const { name, code } = (link ?? {}) as Described;
    return name === 'TimeoutError' || TIMEOUT_CODE.test(String(code));
  });
}

/**
 * For an error that the caller is not known to have caused. The network's have too many codes to list, but Node and
 * undici give each one a code, except for the parser's on Node 26. One with none was thrown by the app's own code.
 */
export function outcomeOfClientError(error: unknown): Outcome {
  if (isTimeout(error)) return 'timeout';
  const { name, code } = (error ?? {}) as Described;
  const isNetworks = typeof code === 'string' ? !CALLERS_CODE.test(code) : name === 'HTTPParserError';
  return isNetworks ? 'failure' : 'abandoned';
}

/** The caller ended the call. Whatever its reason looks like, only a timeout says anything of the other side. */
export function outcomeOfAbort(reason: unknown): Outcome {
  return isTimeout(reason) ? 'timeout' : 'abandoned';
}

/** The HTTP answer in what guarded work returned or threw: a response, or an error that holds or mimics one. */
export function answerIn(value: unknown): { status: number; retryAfter: unknown } | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const source = ((value as Described).response ?? value) as Described;
  const status = source.status ?? source.statusCode;
  if (typeof status !== 'number' || status < 100 || status > 599) return undefined;
  // A returned row may well have a `status` column. Only with headers is it a response.
  const { headers } = source;
  if (!headers && !isError(value)) return undefined;
  const retryAfter = typeof headers?.get === 'function' ? headers.get('retry-after') : headers?.['retry-after'];
  return { status, retryAfter };
}

/** Reads seconds or an HTTP date. Anything else gives undefined, as if the header were missing. */
export function parseRetryAfterMs(header: unknown, wallNow: number): number | undefined {
  const text = String(Array.isArray(header) ? header[0] : header).trim();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  // Date.parse finds a date in almost anything, but the three HTTP forms all start with a weekday.
  if (!/^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)/.test(text)) return undefined;
  const at = Date.parse(text.endsWith('GMT') ? text : `${text} GMT`);
  return Number.isNaN(at) ? undefined : Math.max(0, at - wallNow);
}
