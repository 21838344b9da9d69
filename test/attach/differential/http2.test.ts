// As http1.test.ts. The client writes its frames by hand, since Node's chooses for itself when to send them.
import http2 from 'node:http2';
import fc from 'fast-check';
import { test } from 'vitest';
import { compare, logEvents, turns } from './support.ts';

const [DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY] = [0, 1, 3, 4, 7];
const [END_STREAM, END_HEADERS] = [1, 4];
const RESET_CODES = { noError: 0, internalError: 2, cancel: 8 };

function frame(type, flags, id, payload = '') {
  const head = Buffer.alloc(9);
  head.writeUIntBE(payload.length, 0, 3);
  head.set([type, flags], 3);
  head.writeUInt32BE(id, 5);
  return Buffer.concat([head, Buffer.from(payload, 'latin1')]);
}

const sized = (text) => String.fromCharCode(text.length) + text;
const literals = (headers) => Object.entries(headers).reduce((all, pair) => `${all}\0${pair.map(sized).join('')}`, '');

const BODIES = {
  none: () => [],
  empty: (id) => [frame(DATA, END_STREAM, id)],
  chunks: (id) => [frame(DATA, 0, id, 'ab'), frame(DATA, END_STREAM, id, 'cde')],
  trailers: (id) => [frame(DATA, 0, id, 'ab'), frame(HEADERS, END_STREAM | END_HEADERS, id, literals({ sum: '7' }))],
  onlyTrailers: (id) => [frame(HEADERS, END_STREAM | END_HEADERS, id, literals({ sum: '0' }))],
  cutShort: (id) => [frame(DATA, 0, id, 'half')],
};

const streams = fc.record({
  method: fc.constantFrom('POST', 'POST', 'GET', 'HEAD'),
  body: fc.constantFrom(...Object.keys(BODIES)),
  expects: fc.boolean(),
  handler: fc.constantFrom('read', 'never'),
  reset: fc.constantFrom('', '', ...Object.keys(RESET_CODES)),
});

const scripts = fc.record({
  api: fc.constantFrom('core', 'session', 'compatibility'),
  streams: fc.array(streams, { minLength: 1, maxLength: 4 }),
  leaving: fc.constantFrom('politely', 'halfClose', 'goAway', 'goAwayWithError', 'badFrame', 'reset'),
});

const isAnswered = ({ handler, body }) => handler === 'read' && body !== 'cutShort';

function createServer({ api }, app) {
  function handle(path, body, stream, answer) {
    app.started.push(path);
    const log = (app.events[path] = [['open', !stream.closed && !stream.destroyed && !stream.aborted]]);
    const reads = path.includes('read');
    // Once it has been answered, how a stream closes depends on whose frame comes first.
    const events = ['data', 'trailers', 'end', ...(path.endsWith('answered') ? [] : ['aborted', 'error', 'close'])];
    logEvents(log, body, events);
    stream.on('error', () => {});
    if (reads) body.on('end', () => stream.closed || answer());
  }
  const core = (stream, headers) =>
    handle(headers[':path'], stream, stream, () => {
      stream.respond();
      if (!stream.writableEnded) stream.end('done');
    });
  const server = http2.createServer();
  if (api === 'core') return server.on('stream', core);
  if (api === 'session') return server.on('session', (session) => session.on('stream', core));
  return server.on('request', (request, response) =>
    handle(request.url, request, request.stream, () => response.end(JSON.stringify(request.trailers))),
  );
}

/** For each stream, the types of its frames, its data, and whether it has ended. */
function readFrames(bytes) {
  const seen = {};
  for (let at = 0, end; at + 9 <= bytes.length && (end = at + 9 + bytes.readUIntBE(at, 3)) <= bytes.length; at = end) {
    const [type, flags] = bytes.subarray(at + 3, at + 5);
    if (type !== DATA && type !== HEADERS) continue;
    const stream = (seen[bytes.readUInt32BE(at + 5)] ??= { heads: 0, body: '', ended: false });
    if (type === DATA) stream.body += bytes.toString('latin1', at + 9, end);
    else stream.heads++;
    stream.ended ||= Boolean(flags & END_STREAM);
  }
  return seen;
}

async function play({ streams: sent, leaving }, socket) {
  let received = Buffer.alloc(0);
  socket.on('data', (part) => (received = Buffer.concat([received, part])));
  const ended = new Promise((resolve) => socket.on('end', resolve).on('close', resolve));
  const numbered = sent.map((stream, at) => ({ ...stream, id: 2 * at + 1 }));
  const frames = numbered.flatMap((stream) => {
    const { id, method, body, expects, handler } = stream;
    const path = `/?${id},${handler},${isAnswered(stream) ? 'answered' : 'open'}`;
    const headers = { ':method': method, ':scheme': 'http', ':authority': 'a', ':path': path };
    const block = literals(expects ? { ...headers, expect: '100-continue' } : headers);
    return [frame(HEADERS, END_HEADERS | (body === 'none' ? END_STREAM : 0), id, block), ...BODIES[body](id)];
  });
  socket.write(Buffer.concat([Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'), frame(SETTINGS, 0, 0), ...frames]));
  await turns(3);
  for (const { id, reset } of numbered) {
    if (reset) socket.write(frame(RST_STREAM, 0, id, `\0\0\0${String.fromCharCode(RESET_CODES[reset])}`));
  }
  await turns(3);
  if (leaving === 'reset') return void socket.resetAndDestroy();
  if (leaving === 'goAway') socket.write(frame(GOAWAY, 0, 0, '\0'.repeat(8)));
  if (leaving === 'goAwayWithError') socket.write(frame(GOAWAY, 0, 0, `${'\0'.repeat(7)}\x02`));
  // nghttp2 then sends nothing more, and under Node 20 does not even close.
  if (leaving === 'badFrame') return void socket.write(frame(DATA, 0, 0));
  const awaited = numbered.filter((stream) => isAnswered(stream) && !stream.reset);
  if (leaving === 'politely') while (!awaited.every(({ id }) => readFrames(received)[id]?.ended)) await turns(1);
  socket.end();
  await ended;
  return awaited.map(({ id }) => readFrames(received)[id]);
}

test('HTTP/2: a wait changes nothing that the app or the client sees', () => compare({ createServer, play }, scripts));
