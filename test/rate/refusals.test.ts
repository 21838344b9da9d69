import { writeFileSync } from 'node:fs';
import http2 from 'node:http2';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answerFor } from '../../src/attach/answer.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { connectTo, startAgent } from '../attach/http2/support.ts';
import { scratch } from '../support/process.ts';
import { ask, askMany, startServer } from './http.ts';

test("a limit's own refusal comes before the policy's, and overload has its own", async () => {
  const policy = {
    queue: { maxWait: '20ms' },
    routes: [{ match: '/slow', maxConcurrency: 1 }],
    refusals: {
      429: { body: { error: 'Too many for {{limit}}', retry: '{{ retryAfter }}', id: '{{header.X-Id}}' } },
      503: { body: '<p>{{path}} é</p>', headers: { 'Content-Type': 'text/html', 'Retry-After': 30 } },
    },
    limits: [
      { name: 'api', match: '/api', allow: '1/h' },
      { match: '/login', allow: '1/h', refusal: { headers: { 'x-ratelimit-reset': '{{retryAfter}}' } } },
    ],
  };
  const app = await startServer({ policy });
  const refused = async (path, headers) => (await askMany(app, 4, path, headers)).find(({ status }) => status !== 200);
  const api = await refused('/api', { 'x-id': '"7"' });
  expect(api.headers).toMatchObject({ 'content-type': 'application/json', ratelimit: expect.stringContaining('r=0') });
  expect(JSON.parse(api.body)).toEqual({
    error: 'Too many for api',
    retry: Number(api.headers['retry-after']),
    id: '"7"',
  });
  const login = await refused('/login');
  expect(login.headers['x-ratelimit-reset']).toBe(login.headers['retry-after']);
  expect(JSON.parse(login.body).reason).toBe('rate-limit');
  const slow = await refused('/slow');
  expect(slow).toMatchObject({
    status: 503,
    body: '<p>/slow é</p>',
    headers: { 'content-type': 'text/html', 'retry-after': '30' },
  });
  expect((await ask(app)).status).toBe(200);
});

test('over HTTP/2 too', async () => {
  startAgent({
    limits: [{ allow: '1/h', refusal: { body: '{{method}} {{status}}', headers: { ratelimit: 'hidden' } } }],
  });
  const { get } = await connectTo(http2.createServer((request, response) => response.end()));
  await get('/');
  const headers = {
    ratelimit: 'hidden',
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
  };
  expect(await get('/')).toMatchObject({ status: 429, body: 'GET 429', headers });
});

test('text from the request stays text', () => {
  const answererOf = (body, type) => {
    const headers = { 'x-echo': '{{header.x}}', ...(type && { 'content-type': type }) };
    const { policy } = loadPolicy({ refusals: { 503: { body, headers } } });
    return (x) => answerFor({ headers: { x }, socket: {} }, { reason: 'cpu', retryAfterMs: 1 }, undefined, [], policy);
  };
  const data = answererOf({ echo: ['{{header.x}}'] });
  const json = answererOf('{"echo":["{{header.x}}"]}', 'application/vnd.api+json');
  const html = answererOf('{{header.x}}', 'text/html; charset=utf-8');
  const unit = fc.constantFrom(...'<>"\'`&\\\r\n\0 =a$é', '\ud800', '$&', '{{path}}', '&#60;');
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      for (const answer of [data, json]) expect(JSON.parse(answer(text).body)).toEqual({ echo: [text] });
      const { body, headers } = html(text);
      expect(body).not.toMatch(/[<>"'`\s]/);
      expect(body.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(text);
      expect(headers.join()).toMatch(/^[ -~]*$/);
      expect(headers[headers.indexOf('content-length') + 1]).toBe(String(Buffer.byteLength(body)));
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(html('a'.repeat(16_000)).body).toHaveLength(256);
});

test.each([
  ["{ body: '{{retryafter}}' }", /Did you mean "retryAfter"/],
  ['{ body: { retry: {{retryAfter}} } }', /in quotes/],
  ["{ body: '{{header.Cookie}}' }", /holds credentials/],
  ['{ headers: { Content-Length: 5 } }', /set by the server/],
  ['{ headers: { x-note: "a\\r\\nb: c" } }', /one line of ASCII/],
  ["{ headers: { content-type: text/javascript }, body: 'f({{path}})' }", /can be escaped only/],
  ["{ headers: { content-type: 'text/plain; a=b, text/html' }, body: '{{path}}' }", /can be escaped only/],
  ['{ headers: { content-type: text/html } }', /needs a body of text/],
])('the refusal %s is refused with its cause', (refusal, cause) => {
  const file = join(scratch(), 'policy.yaml');
  writeFileSync(file, `refusals:\n  429: ${refusal}\n`);
  expect(() => loadPolicy(file)).toThrow(cause);
});
