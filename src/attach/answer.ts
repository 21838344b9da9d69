// What a refused client is sent, over any version of HTTP.
import { type Reason, REASONS, type Refusal, retryAfterHeader, statusOf } from '../base/refusal.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Policy } from '../policy/policy.ts';
import { policyAnswer } from './policy-answer.ts';

export interface Answer {
  readonly status: number;
  /** Names and values in turn. Names are in lower case. */
  readonly headers: string[];
  readonly body: string;
}

/** Marks a request that has been redirected once, so that two busy services cannot pass it back and forth. */
const REDIRECT_MARK = 'spillway-redirected=1';
const bodies = new Map<Reason, string>();

/** An RFC 9457 problem. Its type is left at about:blank, for which the title is the status's own phrase. */
function problem(refusal: Refusal): string {
  const { reason, limit } = refusal;
  const known = limit === undefined ? bodies.get(reason) : undefined;
  if (known) return known;
  const status = statusOf(refusal);
  const title = status === 429 ? 'Too Many Requests' : 'Service Unavailable';
  const body = JSON.stringify({ type: 'about:blank', title, status, detail: REASONS[reason], reason, limit });
  if (limit === undefined) bodies.set(reason, body);
  return body;
}

export function refusalAnswer(refusal: Refusal): Answer {
  const body = problem(refusal);
  // prettier-ignore
  const headers = [
    'content-type', 'application/problem+json',
    'content-length', String(Buffer.byteLength(body)),
    'retry-after', retryAfterHeader(refusal),
    'cache-control', 'no-store',
  ];
  return { status: statusOf(refusal), headers, body };
}

/** A target that is only an origin gets the request's own path. The query is always kept. */
function redirectAnswer(target: string, url: string): Answer | undefined {
  const queryAt = url.includes('?') ? url.indexOf('?') : url.length;
  const query = url.slice(queryAt + 1);
  if (query.split('&').includes(REDIRECT_MARK)) return undefined;
  const relative = target.startsWith('/');
  const to = new URL(target, 'http://origin');
  if (to.pathname === '/' && !relative && url.startsWith('/')) to.pathname = url.slice(0, queryAt);
  to.search = [to.search.slice(1), query, REDIRECT_MARK].filter(Boolean).join('&');
  const location = relative ? to.pathname + to.search + to.hash : to.href;
  return { status: 307, headers: ['location', location, 'content-length', '0', 'cache-control', 'no-store'], body: '' };
}

/** `quotaHeaders` are the claim's. */
export function answerFor(
  request: RequestFacts,
  refusal: Refusal,
  redirect: string | undefined,
  quotaHeaders: readonly string[] | undefined,
  policy: Policy,
): Answer {
  const usual = (redirect && redirectAnswer(redirect, request.url ?? '/')) || refusalAnswer(refusal);
  if (quotaHeaders) usual.headers.push(...quotaHeaders);
  return policyAnswer(withCors(usual, request, policy.corsOrigins), refusal, request, policy);
}

function withCors(answer: Answer, request: RequestFacts, corsOrigins: readonly string[]): Answer {
  const { origin } = request.headers;
  if (typeof origin !== 'string' || corsOrigins.length === 0) return answer;
  const listed = corsOrigins.includes(origin.toLowerCase());
  if (!listed && !corsOrigins.includes('*')) return answer;
  answer.headers.push('access-control-allow-origin', listed ? origin : '*', 'vary', 'origin');
  answer.headers.push('access-control-expose-headers', 'retry-after, ratelimit, ratelimit-policy');
  if (listed) answer.headers.push('access-control-allow-credentials', 'true');
  return answer;
}
