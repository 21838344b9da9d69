// One app, bare and with every request forced to wait, must see the same of generated clients, and they of it.
import http from 'node:http';
import fc from 'fast-check';
import { test } from 'vitest';
import { compare, logEvents, turns } from './support.ts';

const BODIES = {
  none: ['', ''],
  empty: ['content-length: 0\r\n', ''],
  short: ['content-length: 5\r\n', 'hello'],
  noChunks: ['transfer-encoding: chunked\r\n', '0\r\n\r\n'],
  chunks: ['transfer-encoding: chunked\r\n', '2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n'],
  trailers: ['transfer-encoding: chunked\r\n', '2\r\nab\r\n0\r\nx-sum: 7\r\n\r\n'],
};

const requests = fc.record({
  method: fc.constantFrom('GET', 'POST', 'HEAD'),
  body: fc.constantFrom(...Object.keys(BODIES)),
  expect: fc.constantFrom('', '', '100-continue', 'something'),
  handler: fc.constantFrom('answer', 'read', 'echo', 'promise', 'early'),
});

const scripts = fc.record({
  listensForExpect: fc.boolean(),
  requests: fc.array(requests, { minLength: 1, maxLength: 4 }),
  last: fc.constantFrom('nothing', 'nothing', 'upgrade', 'connect', 'cutShort', 'unanswered'),
  leaving: fc.constantFrom('politely', 'halfClose', 'reset', 'garbage'),
});

const LAST = {
  nothing: '',
  upgrade: 'GET /last HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: chat\r\n\r\nearly',
  connect: 'CONNECT a:1 HTTP/1.1\r\nhost: a:1\r\n\r\nearly',
  cutShort: 'POST /last/read HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\nhalf',
  unanswered: 'POST /last/never HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\n\r\nab',
};

const HANDLERS = {
  answer: (request, response) => response.end('at once'),
  read: (request, response) => request.on('end', () => response.end(JSON.stringify(request.trailers))),
  echo: (request, response) => request.pipe(response),
  promise: (request, response) => Promise.resolve().then(() => response.end('soon')),
  /** Answers, and then goes on reading. */
  early(request, response) {
    request.once('end', () => response.end());
    request.once('data', () => {
      request.pause();
      response.end('accepted');
      queueMicrotask(() => request.resume());
    });
  },
  never() {},
};

function createServer({ listensForExpect, leaving }, app) {
  const begin = (event, { method, url, socket }) => {
    app.started.push(`${event} ${method} ${url}`);
    return (app.events[url] = [['open', socket.readable && !socket.destroyed]]);
  };
  const handle = (event) => (request, response) => {
    const log = begin(event, request);
    const handler = request.url.split('/')[2];
    response.sendDate = false;
    if (event === 'checkContinue') response.writeContinue();
    if (!['answer', 'promise'].includes(handler)) logEvents(log, request, ['data', 'end', 'aborted', 'error', 'close']);
    // Node never closes a response that is queued behind one whose write has failed.
    if (request.url.startsWith('/last') && leaving !== 'reset') logEvents(log, response, ['close'], 'response ');
    HANDLERS[handler](request, response);
  };
  const tunnel = (event) => (request, socket, head) => {
    const log = begin(event, request);
    log.push(['data', String(head)]);
    logEvents(log, socket, ['data', 'end', 'close']);
    socket.on('error', () => {}).on('end', () => socket.end());
  };
  const server = http.createServer(handle('request')).on('upgrade', tunnel('upgrade')).on('connect', tunnel('connect'));
  if (listensForExpect) for (const event of ['checkContinue', 'checkExpectation']) server.on(event, handle(event));
  return server;
}

async function play({ requests: sent, last, leaving }, socket) {
  let received = '';
  socket.on('data', (part) => (received += part));
  const ended = new Promise((resolve) => socket.on('end', resolve).on('close', resolve));
  const texts = sent.map(({ method, body, expect, handler }, at) => {
    const [framing, bytes] = BODIES[body];
    return `${method} /${at}/${handler} HTTP/1.1\r\nhost: a\r\n${expect && `expect: ${expect}\r\n`}${framing}\r\n${bytes}`;
  });
  socket.write(texts.join('') + LAST[last]);
  await turns(2);
  if (leaving === 'reset') return void socket.resetAndDestroy();
  if (leaving === 'garbage') socket.write('\0\0\0\r\n\r\n');
  if (leaving === 'politely') while (received.split(/HTTP\/1.1 [24]/).length <= sent.length) await turns(1);
  socket.end();
  await ended;
  // Node 26 joins the chunks that are written in one tick.
  return received.replaceAll(/Date: .*\r\n/g, '').replaceAll('5\r\nabcde', '2\r\nab\r\n3\r\ncde');
}

test('HTTP/1: a wait changes nothing that the app or the client sees', () => compare({ createServer, play }, scripts));
