// Writes HTTP/2 frames by hand, because a real client tires long before a hello-world server does.
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { REPLY, SERVICE } from './service.mjs';

const [DATA, HEADERS, SETTINGS, WINDOW_UPDATE] = [0, 1, 4, 8];
const [END_STREAM, ACK, END_HEADERS] = [1, 1, 4];
const SESSIONS = 8;
const STREAMS_EACH = 16;
const EMPTY_MESSAGE = Buffer.alloc(5);

function frame(type, flags, payload = Buffer.alloc(0)) {
  const bytes = Buffer.concat([Buffer.alloc(9), payload]);
  bytes.writeUIntBE(payload.length, 0, 3);
  bytes.set([type, flags], 3);
  return bytes;
}

/** Gives a function that makes `count` requests, on every second stream from `firstId`. */
function requestMaker(isGrpc) {
  const fields = {
    ':method': isGrpc ? 'POST' : 'GET',
    ':scheme': 'http',
    ':authority': 'a',
    ':path': SERVICE.normal.path,
  };
  if (isGrpc) Object.assign(fields, { 'content-type': 'application/grpc', te: 'trailers' });
  // HPACK literals, without indexing or Huffman coding.
  const literal = (text) => [text.length, ...Buffer.from(text)];
  const block = Buffer.from(
    Object.entries(fields).flatMap(([name, value]) => [0, ...literal(name), ...literal(value)]),
  );
  const head = frame(HEADERS, isGrpc ? END_HEADERS : END_HEADERS | END_STREAM, block);
  const request = isGrpc ? Buffer.concat([head, frame(DATA, END_STREAM, EMPTY_MESSAGE)]) : head;
  return (firstId, count) => {
    const bytes = Buffer.allocUnsafe(count * request.length).fill(request);
    for (let at = 0, id = firstId; at < bytes.length; at += request.length, id += 2) {
      bytes.writeUInt32BE(id, at + 5);
      if (isGrpc) bytes.writeUInt32BE(id, at + head.length + 5);
    }
    return bytes;
  };
}

/** Keeps 128 requests in flight, and gives `{ perSecond, refused }`. */
export async function flood({ port, isGrpc, warmupMs, durationMs }) {
  const requests = requestMaker(isGrpc);
  const replyLength = REPLY.length + (isGrpc ? EMPTY_MESSAGE.length : 0);
  let [ended, served] = [0, 0];
  const sockets = Array.from({ length: SESSIONS }, () => {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    let nextId = 1;
    let unread = Buffer.alloc(0);
    const send = (count) => {
      socket.write(requests(nextId, count));
      nextId += 2 * count;
    };
    socket.write('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
    socket.write(Buffer.concat([frame(SETTINGS, 0), frame(WINDOW_UPDATE, 0, Buffer.from([64, 0, 0, 0]))]));
    send(STREAMS_EACH);
    return socket.on('data', (part) => {
      const bytes = unread.length > 0 ? Buffer.concat([unread, part]) : part;
      const endedBefore = ended;
      let at = 0;
      while (at + 9 <= bytes.length) {
        const [length, type, flags] = [bytes.readUIntBE(at, 3), bytes[at + 3], bytes[at + 4]];
        if (at + 9 + length > bytes.length) break;
        if (type === SETTINGS && flags === 0) socket.write(frame(SETTINGS, ACK));
        if (type === DATA && length === replyLength) served++;
        if (type <= HEADERS && flags & END_STREAM) ended++;
        at += 9 + length;
      }
      unread = bytes.subarray(at);
      if (ended > endedBefore) send(ended - endedBefore);
    });
  });
  await sleep(warmupMs);
  const [startedAt, servedBefore] = [performance.now(), served];
  await sleep(durationMs);
  const perSecond = ((served - servedBefore) * 1000) / (performance.now() - startedAt);
  for (const socket of sockets) socket.destroy();
  return { perSecond, refused: Math.max(0, ended - served) };
}
