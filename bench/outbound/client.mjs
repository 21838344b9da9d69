// A client in a process of its own, since hooks and async context cannot be taken back out of one.
// For each message, it makes calls for that many milliseconds and answers with their rate.
import { sideBySide, viaHttp } from './calls.mjs';

const [client, url, wrapper] = process.argv.slice(2);
const undici = client === 'undici' && (await import('undici'));
const spillway = wrapper && (await import('spillway'));

const bare = {
  fetch: async () => (await fetch(url)).text(),
  http: () => viaHttp(url),
  undici: async () => (await undici.request(url)).body.text(),
}[client];
const call = { guard: () => spillway.guard('host', bare), withPriority: () => spillway.withPriority('high', bare) }[
  wrapper
];
const run = sideBySide(16, call ?? bare);

process.on('message', async (durationMs) => {
  const startMs = performance.now();
  let calls = 0;
  for (; performance.now() - startMs < durationMs; calls += 160) await run(160);
  process.send((calls * 1000) / (performance.now() - startMs));
});
console.log('port 0');
