// One contract for every client.
import http from 'node:http';
import net from 'node:net';
import axios from 'axios';
import got from 'got';
import undici from 'undici';
import { describe, expect, test } from 'vitest';
import { mayRetry, ShedError, withPriority } from '../../../src/index.ts';
import { workContext } from '../../../src/platform/context.ts';
import { failure, startAgent, startHost, until } from '../../outbound/support.ts';

function viaHttp(url, { body, ...options }) {
  return new Promise((resolve, reject) => {
    const request = http.request(url, { method: 'POST', ...options }, (response) =>
      resolve(response.resume().statusCode),
    );
    request.on('error', reject).end(body);
  });
}

async function viaUndici(dispatcher, url, options) {
  const { origin, pathname, search } = new URL(url);
  const where = dispatcher instanceof undici.Agent ? { origin } : {};
  const response = await dispatcher.request({ ...where, path: pathname + search, method: 'POST', ...options });
  await response.body.dump();
  return response.statusCode;
}

const earlyFetch = fetch;
const earlyAgent = new undici.Agent();
const status = async (response) => (await (await response).text(), (await response).status);
const connect = ({ host, port }) => net.connect(port, host);

/** Each posts, and gives the status. The second item is the class of the client's own errors. */
const CLIENTS = {
  fetch: [(url, options) => status(earlyFetch(url, { method: 'POST', ...options })), TypeError],
  'undici.fetch': [(url, options) => status(undici.fetch(url, { method: 'POST', ...options })), TypeError],
  'an undici Agent': [(url, options) => viaUndici(earlyAgent, url, options), Error],
  'an undici Pool': [(url, options) => viaUndici(new undici.Pool(new URL(url).origin), url, options), Error],
  'node:http': [viaHttp, Error],
  'an http.Agent': [(url, options) => viaHttp(url, { agent: new http.Agent(), ...options }), Error],
  createConnection: [(url, options) => viaHttp(url, { createConnection: connect, ...options }), Error],
  axios: [
    async (url, { body, ...options }) =>
      (await axios.post(url, body, { validateStatus: null, proxy: false, ...options })).status,
    axios.AxiosError,
  ],
  got: [
    async (url, options) => (await got.post(url, { throwHttpErrors: false, ...options })).statusCode,
    (await import('got')).RequestError,
  ],
};

/** These two do not pass on the reason of an abort. */
const TIMEOUTS = { axios: { timeout: 200 }, got: { timeout: { request: 200 } } };

describe.each(Object.entries(CLIENTS))('%s', (name, [post, ClientError]) => {
  async function setUp(rule = {}, policy = {}) {
    const host = await startHost();
    const agent = startAgent({ outbound: [{ host: host.host, ...rule }], ...policy });
    const call = (path, options = {}) => post(host.url + path, options);
    return { host, agent, call };
  }

  test('a listed host is told the priority, and another is left alone', async () => {
    const { host, agent, call } = await setUp();
    const other = await startHost();
    const options = {
      headers: { 'x-mine': '1', 'Spillway-Priority': 'critical', 'X-Envoy-Expected-Rq-Timeout-Ms': '1' },
      body: 'héllo',
    };
    expect(await withPriority('low', () => call('/', options))).toBe(200);
    await call('/', options);
    await withPriority('low', () => post(other.url, {}));
    expect(host.requests[0]).toMatchObject({ body: 'héllo', headers: { 'x-mine': '1', 'spillway-priority': 'low' } });
    expect(host.requests[0].headers).not.toHaveProperty('x-envoy-expected-rq-timeout-ms');
    expect(host.requests[1].headers['spillway-priority']).toBe('normal');
    expect(other.requests[0].headers).not.toHaveProperty('spillway-priority');
    expect(agent.snapshot().traffic.map((row) => [row.offered, row.completed])).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  test('calls wait by priority, and carry the time that is left after the wait', async () => {
    const { host, agent, call } = await setUp({ maxConcurrency: 1, maxWait: '30s' });
    const calls = [call('/hold')];
    await host.holding();
    const deadlineAt = performance.now() + 60_000;
    for (const priority of ['low', 'critical']) {
      calls.push(workContext.run({ priority, deadlineAt }, () => call(`/${priority}`, { body: priority })));
    }
    await until(() => expect(agent.gate().queued).toBe(2));
    await new Promise((resolve) => setTimeout(resolve, 20));
    const leftMs = deadlineAt - performance.now();
    host.release();
    await Promise.all(calls);
    expect(host.requests.map(({ path, body }) => path + body)).toEqual(['/hold', '/criticalcritical', '/lowlow']);
    const toldMs = Number(host.requests[1].headers['x-envoy-expected-rq-timeout-ms']);
    expect(toldMs).toBeLessThanOrEqual(leftMs);
    expect(toldMs).toBeGreaterThanOrEqual(deadlineAt - performance.now() - 1);
  });

  test('a refusal, at once or after a wait, is the client’s own error with a ShedError as its cause', async () => {
    const { host, call } = await setUp({ maxConcurrency: 1, maxWait: '20ms' });
    const first = call('/hold');
    await host.holding();
    const waited = await failure(call('/waited'));
    const expired = await failure(workContext.run({ priority: 'normal', deadlineAt: 0 }, () => call('/expired')));
    for (const error of [waited, expired]) {
      expect(error).toBeInstanceOf(ClientError);
      expect(error.cause).toBeInstanceOf(ShedError);
    }
    expect([waited.cause.reason, expired.cause.reason]).toEqual(['max-concurrency', 'deadline']);
    host.release();
    await first;
    expect(host.paths()).toEqual(['/hold']);
  });

  test('aborts, waiting or running, give everything back and do not open the breaker', async () => {
    const { host, agent, call } = await setUp({ maxConcurrency: 1, breaker: { minCalls: 1 } });
    const [running, waiting] = [new AbortController(), new AbortController()];
    const first = failure(call('/hold', { signal: running.signal }));
    await host.holding();
    const second = failure(call('/never', { signal: waiting.signal }));
    await until(() => expect(agent.gate().queued).toBe(1));
    waiting.abort();
    expect((await second).cause).not.toBeInstanceOf(ShedError);
    expect(agent.gate()).toMatchObject({ inFlight: 1, queued: 0 });
    running.abort();
    await first;
    expect(agent.gate().inFlight).toBe(0);
    await call('/after');
    expect(host.paths()).toEqual(['/hold', '/after']);
  });

  test('Retry-After is honoured, but not against more important calls', async () => {
    const { host, call } = await setUp();
    expect([mayRetry(host.url), await call('/429?retry-after=50')]).toEqual([true, 429]);
    const { cause } = await failure(call('/'));
    expect(cause.reason).toBe('throttled');
    expect(cause.retryAfterMs).toBeGreaterThan(20_000);
    expect([mayRetry(`${host.url}/any`), mayRetry(host.host)]).toEqual([false, false]);
    expect(await withPriority('critical', () => call('/'))).toBe(200);
  });

  test('errors, timeouts and refused connections open the breaker, and 404s do not', async () => {
    const { host, agent, call } = await setUp({ breaker: { openAt: '75%', minCalls: 4, retryAfter: '1min' } });
    expect([await call('/404'), await call('/500')]).toEqual([404, 500]);
    await failure(call('/hold', TIMEOUTS[name] ?? { signal: AbortSignal.timeout(200) }));
    host.stop();
    expect((await failure(call('/'))).cause).not.toBeInstanceOf(ShedError);
    expect((await failure(call('/'))).cause.reason).toBe('breaker-open');
    expect(agent.snapshot().outbound[0].breaker).toEqual({ state: 'open', opens: 1 });
  });
});
