import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { PassThrough, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import undici from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SWEEP_MS } from '../../../src/engine/waiting-room.ts';
import { withPriority } from '../../../src/index.ts';
import { failure, startAgent, startHost, until } from '../../outbound/support.ts';
import { certificate } from '../../support/certificate.ts';
import { runNode } from '../../support/process.ts';
import { findRedis, startRedis } from '../../support/redis.ts';

const MEGABYTE = Buffer.alloc(2 ** 20);

async function setUp(rule = {}, policy = {}) {
  const host = await startHost();
  return { host, agent: startAgent({ outbound: [{ host: host.host, ...rule }], ...policy }) };
}

const script = (text, options, type = 'module') =>
  runNode(['--require', 'spillway/register', `--input-type=${type}`, '-e', text], options);

test('bodies that nobody reads hold no slot', async () => {
  const { host, agent } = await setUp({ maxConcurrency: 1 });
  await fetch(`${host.url}/endless`);
  await once(
    http.get(`${host.url}/endless`).on('error', () => {}),
    'response',
  );
  expect(agent.gate().inFlight).toBe(0);
});

/** Each begins a request, and gives the stream to which its body is written. */
const UPLOADS = Object.entries({
  'node:http': (url) => http.request(url, { method: 'POST' }).on('error', () => {}),
  fetch(url, body = new PassThrough()) {
    fetch(url, { method: 'POST', body: Readable.toWeb(body), duplex: 'half' }).catch(() => {});
    return body;
  },
  undici(url, body = new PassThrough()) {
    undici.request(url, { method: 'POST', body }).catch(() => {});
    return body;
  },
});

/** Gives the function that moves the agent's clock on, between two of its looks at running work. */
function skipper() {
  const now = performance.now.bind(performance);
  let skippedMs = 0;
  const spy = vi.spyOn(performance, 'now').mockImplementation(() => now() + skippedMs);
  onTestFinished(() => spy.mockRestore());
  return async (ms) => {
    await sleep(3 * SWEEP_MS);
    skippedMs += ms;
    await sleep(3 * SWEEP_MS);
  };
}

describe.each(UPLOADS)('an upload through %s, under maxConcurrency', (_, upload) => {
  test.each(['', 'some'])('gives up its slot if it is never ended, after writing "%s"', async (text) => {
    const [{ host, agent }, skip] = [await setUp({ maxConcurrency: 1 }), skipper()];
    const body = upload(host.url);
    if (text) body.write(text);
    await until(() => expect([agent.gate().inFlight, host.requests[0]?.body ?? '']).toEqual([1, text]));
    await skip(20_000);
    expect(agent.gate().inFlight).toBe(1);
    await until(async () => expect(await skip(11_000).then(() => agent.gate().inFlight)).toBe(0));
  });

  test('keeps its slot while it is written, and until it is answered', async () => {
    const [{ host, agent }, skip] = [await setUp({ maxConcurrency: 1 }), skipper()];
    const body = upload(`${host.url}/hold`);
    for (const sent of ['x', 'xx', 'xxx']) {
      body.write('x');
      await until(() => expect(host.requests[0].body).toBe(sent));
      await skip(20_000);
    }
    body.end();
    await host.holding();
    await skip(60_000);
    expect(agent.gate().inFlight).toBe(1);
    host.release();
    await until(() => expect(agent.gate().inFlight).toBe(0));
  });

  test('keeps its slot while the host does not read', async () => {
    const host = await startHost(() => http.createServer(() => {}));
    const [agent, skip] = [startAgent({ outbound: [{ host: host.host, maxConcurrency: 1 }] }), skipper()];
    const body = upload(host.url);
    for (let part = 0; part < 64; part++) body.write(MEGABYTE);
    await until(() => expect(agent.gate().inFlight).toBe(1));
    for (let round = 0; round < 3; round++) await skip(60_000);
    expect(agent.gate().inFlight).toBe(1);
  });
});

test('node:http still drains a response that has no listener', async () => {
  const { host, agent } = await setUp({ maxConcurrency: 1 });
  await Promise.all([1, 2].map(() => once(http.get(host.url), 'close')));
  expect(agent.gate().inFlight).toBe(0);
});

test('a head that was fixed early, by Expect or by raw headers, carries the priority once', async () => {
  const { host } = await setUp();
  const raw = ['Host', host.host, 'Spillway-Priority', 'critical', 'Content-Length', '2'];
  for (const headers of [raw, { expect: '100-continue' }]) {
    const request = withPriority('low', () => http.request(host.url, { method: 'POST', headers }));
    await once(request.end(Buffer.from('hi')), 'close');
  }
  for (const seen of host.requests) expect(seen).toMatchObject({ body: 'hi', headers: { 'spillway-priority': 'low' } });
  expect(host.requests).toHaveLength(2);
});

test('undici’s header forms all survive, and are not changed', async () => {
  const { host } = await setUp();
  const forms = [Object.freeze({ a: '1' }), Object.freeze(['a', '1', 'SPILLWAY-PRIORITY', 'x']), new Map([['a', '1']])];
  for (const headers of forms) await (await undici.request(host.url, { headers })).body.dump();
  expect(host.requests.map(({ headers }) => headers.a + headers['spillway-priority'])).toEqual(
    forms.map(() => '1normal'),
  );
});

test('the headers do not follow a redirect to a host that is not listed', async () => {
  const { host } = await setUp();
  const other = await startHost();
  const url = `${host.url}/302?location=${other.url}`;
  await (await fetch(url)).text();
  await (
    await new undici.Agent({ maxRedirections: 1 }).request({
      origin: host.url,
      path: url.slice(host.url.length),
      method: 'GET',
    })
  ).body.dump();
  expect(other.requests.map(({ headers }) => headers['spillway-priority'])).toEqual([undefined, undefined]);
});

test('node:https is covered', async () => {
  const host = await startHost((listener) => https.createServer(certificate(), listener));
  startAgent({ outbound: [{ host: `https://${host.host}` }] });
  await once(https.get(`https://${host.host}`, { ca: certificate().cert }), 'close');
  expect(host.requests[0].headers['spillway-priority']).toBe('normal');
});

test('a reload adds a host that is already in use, and removing it lets its waiting calls go', async () => {
  const host = await startHost();
  const agent = startAgent();
  const get = async (path) => (await fetch(host.url + path)).text();
  await get('/before');
  agent.update({ outbound: [{ host: host.host, allow: '1/h', maxWait: '2h' }] });
  await get('/listed');
  const paced = get('/paced');
  await until(() => expect(agent.snapshot().outbound[0].pacing).toBe(1));
  agent.update({});
  await paced;
  await get('/after');
  expect(host.requests.map(({ headers }) => 'spillway-priority' in headers)).toEqual([false, true, true, false]);
});

test('shadow mode counts what it would refuse, and sends it at once', async () => {
  const { host, agent } = await setUp({ allow: '1/h', maxConcurrency: 1 }, { mode: 'shadow' });
  for (const path of ['/', '/429?retry-after=60', '/']) await (await fetch(host.url + path)).text();
  const [{ offered, refused, shadowRefused }] = agent.snapshot().traffic;
  expect([offered, refused, shadowRefused]).toEqual([3, {}, { 'rate-limit': 1, throttled: 1 }]);
});

test('a breaker closes again through its probes', async () => {
  const { host, agent } = await setUp({ breaker: { minCalls: 1, retryAfter: '10ms' } });
  await fetch(`${host.url}/502`);
  await until(() => expect(agent.snapshot().outbound[0].breaker.state).toBe('half-open'));
  const probe = fetch(`${host.url}/hold`);
  await host.holding();
  host.release();
  await probe;
  await fetch(host.url);
  expect(agent.snapshot().outbound[0].breaker.state).toBe('closed');
});

test('a call that waited is not sent to a host that has meanwhile asked for a pause', async () => {
  const { host } = await setUp({ maxConcurrency: 1 });
  const [first, second] = [fetch(`${host.url}/429?retry-after=60`), failure(fetch(host.url))];
  expect([(await first).status, (await second).cause.reason]).toEqual([429, 'throttled']);
});

test('under the preload: named imports, and a global dispatcher from an undici that loads later', async () => {
  const { host, url, requests } = await startHost();
  const app = script(
    `import { get } from 'node:http';
     await new Promise((done) => get('${url}').on('close', done));
     await (await fetch('${url}')).text();
     const { Agent, request, setGlobalDispatcher } = await import('undici');
     setGlobalDispatcher(new Agent());
     await (await fetch('${url}')).text();
     await (await request('${url}')).body.dump();`,
    { policy: { outbound: [{ host }] } },
  );
  expect([await app.exited, app.output()]).toEqual([0, '']);
  expect(requests.map(({ headers }) => headers['spillway-priority'])).toEqual(Array(4).fill('normal'));
});

test.each([
  ['no hosts', {}, 'false false'],
  ['mode off', { mode: 'off', outbound: [{ host: '127.0.0.1' }] }, 'false false'],
  ['a host', { outbound: [{ host: '127.0.0.1' }] }, 'true false'],
])('with %s, what is hooked and loaded is only what is needed', async (_, policy, expected) => {
  const text = `const loaded = process.moduleLoadList.some((name) => /undici\\/undici|NativeModule https$/.test(name));
    console.log(String(require('node:events').init).includes('dispatch'), loaded);`;
  const app = script(text, { policy }, 'commonjs');
  await app.exited;
  expect(app.output().trim()).toBe(expected);
});

const redisServer = findRedis('shared outbound rates');
test.skipIf(!redisServer)('a shared rate holds across processes', async () => {
  const redis = await startRedis(redisServer);
  onTestFinished(() => redis.stop());
  const { host, url, requests } = await startHost();
  const policy = {
    redis: { url: redis.url, timeout: '10s' },
    outbound: [{ host, allow: '5/h', burst: 5, shared: true }],
  };
  const text = `for (let i = 0; i < 4; i++) await fetch('${url}').then((r) => r.text(), (e) => console.log(e.cause.reason));`;
  const apps = [1, 2, 3].map(() => script(text, { policy }));
  expect(await Promise.all(apps.map((app) => app.exited))).toEqual([0, 0, 0]);
  expect(requests).toHaveLength(5);
  expect(apps.flatMap((app) => app.output().match(/^rate-limit$/gm) ?? [])).toHaveLength(7);
});
