import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { measureThroughput } from '../../../src/cli/load/closed-loop.ts';
import { runLoad, runPhases } from '../../../src/cli/load/open-loop.ts';
import { startService } from '../../../src/cli/load/service.ts';
import { certificate } from '../../support/certificate.ts';
import { serve } from './serve.ts';

const BRIEF = { ratePerSecond: 400, durationMs: 300, connections: 2, timeoutMs: 20_000, onTimeMs: 20_000 };
const hello = (request, response) => response.end('hello');

test('every request ends as one outcome, and the server saw just those', async () => {
  const handlers = {
    '/ok': hello,
    '/chunked': (request, response) => response.write('a'.repeat(200_000), () => response.end()),
    '/until-close': (request) => request.socket.end('HTTP/1.1 200 OK\r\n\r\nthe end'),
    '/busy': (request, response) => response.writeHead(503).end(),
    '/quota': (request, response) => response.writeHead(429).end(),
    '/broken': (request, response) => response.writeHead(500).end(),
    '/cut': (request) => request.socket.end('HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf'),
    '/not-http': (request) => request.socket.write('220 mail\r\n\r\n'),
  };
  const seen = Object.fromEntries(Object.keys(handlers).map((path) => [path, 0]));
  const { url } = await serve((request, response) => (seen[request.url]++, handlers[request.url](request, response)));
  const result = await runLoad({ ...BRIEF, url, mix: Object.keys(handlers).map((path) => ({ path })) });

  const outcomes = ['served', 'served', 'served', 'refused', 'refused', 'failed', 'failed', 'failed'];
  for (const [at, path] of Object.keys(handlers).entries()) {
    expect(seen[path]).toBeGreaterThan(0);
    expect(result.kinds[path], path).toMatchObject({ offered: seen[path], [outcomes[at]]: seen[path] });
  }
  expect(result.goodput).toBeCloseTo(result.served / 0.3);
  expect(result.answers['not an HTTP/1 response']).toBe(seen['/not-http']);
});

test('the loop is open: a server that never answers is offered as much as one that does', async () => {
  const silent = await serve(() => {});
  const unanswered = await runLoad({ ...BRIEF, url: silent.url, mix: [{ timeoutMs: 50 }] });
  const answered = await runLoad({ ...BRIEF, url: (await serve(hello)).url });
  expect(answered.served).toBeGreaterThan(80);
  expect(unanswered).toMatchObject({ timedOut: answered.served, served: 0, p99Ms: NaN });
});

test('a stall in the generator counts as latency, and is owned up to', async () => {
  let stalled = false;
  const { url } = await serve((request, response) => {
    if (!stalled) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    stalled = true;
    hello(request, response);
  });
  const result = await runLoad({ ...BRIEF, url, onTimeMs: 90 });
  // Only one request was in progress during the stall, but all were due.
  expect(result.p50Ms).toBeGreaterThan(150);
  expect(result.onTime).toBe(0);
  expect(result.bottleneck).toMatch(/fell behind/);
});

test('a queue that keeps growing is measured', async () => {
  let freeAtMs = 0;
  const { url } = await serve((request, response) => {
    freeAtMs = Math.max(freeAtMs, performance.now()) + 10;
    setTimeout(hello, freeAtMs - performance.now(), request, response);
  });
  // By the last quarter, 90 requests have brought 900 ms of work in 225 ms.
  const { queueGrowthMs } = await runLoad({ ...BRIEF, url });
  expect(queueGrowthMs).toBeGreaterThan(400);
});

test('running out of connections is blamed on the generator', async () => {
  const { url } = await serve((request, response) => setTimeout(hello, 400, request, response));
  const result = await runLoad({ ...BRIEF, url, maxConnections: 5 });
  expect(result.unsent).toBeGreaterThan(0);
  expect(result.bottleneck).toMatch(/could not send \d+ requests \(no free connection\)/);
});

test('phases are counted apart, and clients retry as often as they are told', async () => {
  let seen = 0;
  const { url } = await serve((request, response) => (seen++, response.writeHead(503).end()));
  const phases = [100, 1000].map((ratePerSecond) => ({ ratePerSecond, durationMs: 200 }));
  const [light, heavy] = await runPhases({ ...BRIEF, url, retries: 2 }, phases);
  expect(heavy.refused).toBeGreaterThan(5 * light.refused);
  expect(seen).toBe(3 * (light.offered + heavy.offered));
});

test('sends the method, query, credentials, headers and body, over TLS', async () => {
  const seen = new Set();
  const { url } = await serve(async (request, response) => {
    const { authorization, 'x-plan': plan } = request.headers;
    seen.add(`${request.method} ${request.url} ${atob(authorization.slice(6))} ${plan} ${await text(request)}`);
    response.end();
  }, certificate());
  const options = { ...BRIEF, ratePerSecond: 50, url: `${url.replace('//', '//me:p%40ss@')}/a?b=c` };
  const mix = [{ headers: { 'X-Plan': 'free' }, body: 'héllo' }];
  expect((await runLoad({ ...options, mix, tls: { rejectUnauthorized: false } })).servedShare).toBe(1);
  expect([...seen]).toEqual(['POST /a?b=c me:p@ss free héllo']);
  await expect(runLoad(options)).rejects.toThrow(/Cannot connect to https:\/\/127.0.0.1:\d+: .*SELF_SIGNED/);
});

test('a signal ends the load and closes its connections', async () => {
  const stop = new AbortController();
  const { url, server } = await serve(() => stop.abort(new Error('enough')));
  await expect(runLoad({ ...BRIEF, url, durationMs: 600_000, signal: stop.signal })).rejects.toThrow('enough');
  await vi.waitFor(
    async () => expect(await new Promise((done) => server.getConnections((_, n) => done(n)))).toBe(0),
    10_000,
  );
});

test.each([
  [{ ratePerSecond: 1e6 }, /rate must be from 0 to 100000/],
  [{ ratePerSecond: NaN }, /rate must be/],
  [{ durationMs: Infinity }, /an hour at most/],
  [{ durationMs: undefined }, /duration must be/],
  [{ url: 'localhost:3000' }, /must start with http/],
  [{ mix: [] }, /at least one/],
  [{ mix: [{ path: '/a b' }] }, /be encoded/],
  [{ mix: [{ method: 'GET /' }] }, /not an HTTP method/],
  [{ mix: [{ headers: { a: 'b\r\nc: d' } }] }, /Invalid character/],
])('refuses %j before it connects', async (options, message) => {
  const { url, server } = await serve(hello);
  const connected = vi.fn();
  server.on('connection', connected);
  await expect(runLoad({ ...BRIEF, url, ...options })).rejects.toThrow(message);
  expect(connected).not.toHaveBeenCalled();
});

test('the closed loop keeps one request in progress on each connection', async () => {
  let [inProgress, most] = [0, 0];
  const { url } = await serve((request, response) => {
    most = Math.max(most, ++inProgress);
    setTimeout(() => (inProgress--, response.end()), 20);
  });
  const result = await measureThroughput({ url, connections: 4, durationMs: 1000 });
  expect(most).toBe(4);
  expect(result.served).toBeGreaterThan(0);
  expect(result.servedPerSecond).toBeLessThan(4 * 55);
});

test('a service that does not start is reported with its output, and one that does can be stopped', async () => {
  await expect(startService(['-e', 'throw new Error("no" + " luck")'])).rejects.toThrow(/did not start[^]*no luck/);
  const service = await startService(['-e', 'console.log("port 1"); setInterval(() => {}, 1000)']);
  const exited = once(service.child, 'exit');
  await service.stop();
  expect(await exited).toEqual([null, 'SIGKILL']);
});
