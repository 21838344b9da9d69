// Calls hosts that are broken in different ways, with each client. Prints those for which the breaker opened.
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { start } from 'spillway';

const tls = JSON.parse(process.env.TLS);
const ignore = () => {};
const resetting = (code) =>
  http2.createSecureServer(tls).on('stream', (stream) => stream.on('error', ignore).close(code));
const viaNode = (url) => once((url.startsWith('https') ? https : http).get(url), 'response');
// Node's own copy of undici, which differs with each version of Node.
await fetch('data:,');
const dispatchers = [2, 1].map((version) => globalThis[Symbol.for(`undici.globalDispatcher.${version}`)]);
const dispatcher = new (dispatchers.find(Boolean).constructor)({ allowH2: true, connect: { ca: tls.cert } });
const viaHttp2 = (url) => fetch(url, { dispatcher, signal: AbortSignal.timeout(300) });
const notHttp = () =>
  net.createServer((socket) => socket.on('error', ignore).once('data', () => socket.end('SSH-2.0\r\n')));

/** The caller gives up for a reason that looks like the network's, as when its own client has left. */
function abandon(url, server) {
  const controller = new AbortController();
  server.once('request', () => controller.abort(Object.assign(new Error('aborted'), { code: 'ECONNRESET' })));
  return fetch(url, { signal: controller.signal });
}

const CASES = {
  'certificate, fetch': ['https', https.createServer(tls), fetch],
  'certificate, node': ['https', https.createServer(tls), viaNode],
  'not HTTP, fetch': ['http', notHttp(), fetch],
  'not HTTP, node': ['http', notHttp(), viaNode],
  'stream cancelled': ['https', resetting(http2.constants.NGHTTP2_CANCEL), viaHttp2],
  'stream closed': ['https', resetting(http2.constants.NGHTTP2_NO_ERROR), viaHttp2],
  'caller aborts': ['http', http.createServer(), abandon],
};

const urls = {};
for (const [name, [scheme, server]] of Object.entries(CASES)) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  urls[name] = `${scheme}://127.0.0.1:${server.address().port}`;
}
start({ policy: { outbound: Object.values(urls).map((host) => ({ host, breaker: { minCalls: 3 } })) } });

const opened = [];
for (const [name, [, server, call]] of Object.entries(CASES)) {
  let error;
  for (let count = 0; count < 5; count++)
    await call(urls[name], ...(call === abandon ? [server] : [])).catch((thrown) => (error = thrown));
  if (error.cause?.reason === 'breaker-open') opened.push(name);
}
console.log('opened', JSON.stringify(opened));
process.exit();
