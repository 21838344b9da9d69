import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MalformedResponse, ResponseParser } from '../../../src/cli/load/response-parser.ts';

const RUNS = { seed: 7, numRuns: 1000 };

/** Feeds `text` in pieces of the given sizes, and says after how many bytes the response was complete. */
function parse(text, sizes = [text.length], method = 'GET') {
  const parser = new ResponseParser();
  parser.expect(method);
  for (let at = 0, piece = 0; at < text.length; piece++) {
    const part = text.slice(at, (at += sizes[piece % sizes.length]));
    // The shared read buffer holds older bytes past the length.
    if (parser.push(Buffer.from(`${part}\r\n\r\n`, 'latin1'), part.length))
      return { parser, end: Math.min(at, text.length) };
  }
  return { parser, end: undefined };
}

const lookalike = fc.constantFrom('\r\n', '\r', '0\r\n\r\n', 'HTTP/1.1 500 x\r\n\r\n', 'ÿ', 'a'.repeat(700));
const content = fc.array(lookalike, { minLength: 1, maxLength: 5 }).map((parts) => parts.join(''));
const framedBody = fc.oneof(
  fc.oneof(content, fc.constant('')).map((body) => `Content-Length: ${body.length}\r\n\r\n${body}`),
  fc
    .tuple(fc.array(content, { maxLength: 4 }), fc.constantFrom('', ';a=b'), fc.constantFrom('', 'sum: 1\r\n'))
    .map(([chunks, extension, trailer]) => {
      const body = chunks.map((chunk) => `${chunk.length.toString(16)}${extension}\r\n${chunk}\r\n`).join('');
      return `transfer-encoding: gzip, chunked\r\n\r\n${body}0\r\n${trailer}\r\n`;
    }),
);
const response = fc.record({
  interim: fc.constantFrom('', 'HTTP/1.1 100 Continue\r\n\r\n', 'HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n'),
  status: fc.constantFrom(200, 302, 429, 503),
  headers: fc.constantFrom('', 'x-content-length: 9\r\n', `x-long: ${'b'.repeat(3000)}\r\n`),
  body: framedBody,
});
const textOf = ({ interim, status, headers, body }) => `${interim}HTTP/1.1 ${status} Why\r\n${headers}${body}`;
const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 5000 })), { minLength: 1 });

test('finds the status and the exact end, however the bytes are split', () => {
  fc.assert(
    fc.property(response, sizes, (parts, pieces) => {
      const text = textOf(parts);
      const { parser, end } = parse(text, pieces);
      expect([parser.status, parser.reusable, end]).toEqual([parts.status, true, text.length]);
      expect(parse(text.slice(0, -1), pieces).end).toBeUndefined();
    }),
    RUNS,
  );
});

test('damaged responses end, wait or are called malformed, and nothing else', () => {
  const damage = fc.array(fc.tuple(fc.nat(200), fc.nat(4), fc.string({ unit: 'binary-ascii', maxLength: 4 })));
  let malformed = 0;
  fc.assert(
    fc.property(response, damage, sizes, (parts, edits, pieces) => {
      const text = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), textOf(parts));
      try {
        expect(parse(text, pieces).parser.status).toBeLessThan(600);
      } catch (error) {
        if (!(error instanceof MalformedResponse)) throw error;
        malformed++;
      }
    }),
    RUNS,
  );
  expect(malformed).toBeGreaterThan(50);
});

test.each([
  ['HEAD', 'HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n', true],
  ['GET', 'HTTP/1.1 204\r\n\r\n', true],
  ['GET', 'HTTP/1.1 304 Not Modified\r\ncontent-length: 5\r\n\r\n', true],
  ['GET', 'HTTP/1.1 200 OK\r\nConnection: Close\r\ncontent-length: 0\r\n\r\n', false],
  ['GET', 'HTTP/1.0 200 OK\r\ncontent-length: 0\r\n\r\n', false],
  ['GET', 'HTTP/1.0 200 OK\r\nconnection: keep-alive\r\ncontent-length: 0\r\n\r\n', true],
  ['GET', 'HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\nsurplus', false],
])('%s %j is complete, and reusable is %s', (method, text, reusable) => {
  const { parser, end } = parse(text, undefined, method);
  expect([end, parser.reusable]).toEqual([text.length, reusable]);
});

test('a head that never ends is refused', () => {
  expect(() => parse(`HTTP/1.1 200 OK\r\n${'x'.repeat(70_000)}`)).toThrow('over 64 KiB');
});
