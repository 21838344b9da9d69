import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answerIn, outcomeOfClientError, parseRetryAfterMs } from '../../src/outbound/outcome.ts';

const wallNow = Date.UTC(2030, 0, 1, 12, 0, 0);

test.each([
  ['2', 2000],
  [' 0.5 ', 500],
  [Buffer.from('3'), 3000],
  [['4', '9'], 4000],
  ['Tue, 01 Jan 2030 12:00:30 GMT', 30_000],
  ['Tuesday, 01-Jan-30 12:00:30 GMT', 30_000],
  ['Tue Jan  1 12:00:30 2030', 30_000],
  ['Mon, 01 Jan 2001 00:00:00 GMT', 0],
  ['-1', undefined],
  ['soon 2040', undefined],
  ['', undefined],
  [undefined, undefined],
])('Retry-After %j is %j ms', (header, ms) => {
  expect(parseRetryAfterMs(header, wallNow)).toBe(ms);
});

test('no Retry-After gives a negative wait or NaN', () => {
  const text = fc.oneof(fc.string(), fc.stringMatching(/^(Mon|Tue)?[-0-9 .,:eJanGMT]*$/));
  const property = fc.property(text, (header) => (parseRetryAfterMs(header, wallNow) ?? 0) >= 0);
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.each([
  [{ code: 'ECONNREFUSED' }, 'failure'],
  [{ code: 'EAI_AGAIN' }, 'failure'],
  [{ code: 'UND_ERR_SOCKET' }, 'failure'],
  [{ code: 'CERT_HAS_EXPIRED' }, 'failure'],
  [{ code: 'UND_ERR_INFO' }, 'failure'],
  [{ name: 'HTTPParserError' }, 'failure'],
  [{ code: 'UND_ERR_ABORTED' }, 'abandoned'],
  [{ code: 'UND_ERR_DESTROYED' }, 'abandoned'],
  [{ code: 'UND_ERR_HEADERS_TIMEOUT' }, 'timeout'],
  [{ name: 'AbortError', cause: new DOMException('', 'TimeoutError') }, 'timeout'],
  [new DOMException('', 'AbortError'), 'abandoned'],
  [{ code: 'ERR_INVALID_ARG_TYPE' }, 'abandoned'],
  ['the user left', 'abandoned'],
  [null, 'abandoned'],
])('the error %j is a %s', (error, outcome) => {
  expect(outcomeOfClientError(error)).toBe(outcome);
});

test('an answer is found in a response or an error, and not in a row', () => {
  const response = new Response(null, { status: 429, headers: { 'Retry-After': '7' } });
  const wrapped = Object.assign(new Error(), { response: { statusCode: 429, headers: { 'retry-after': '7' } } });
  for (const value of [response, wrapped]) expect(answerIn(value)).toEqual({ status: 429, retryAfter: '7' });
  expect(answerIn(Object.assign(new Error(), { status: 404 }))?.status).toBe(404);
  expect(answerIn({ id: 1, status: 503 })).toBeUndefined();
});
