// Hosts that the policy does not list are observed, and their callers cannot tell.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { PassThrough } from 'node:stream';
import axios from 'axios';
import got from 'got';
import undici from 'undici';
import { describe, expect, test } from 'vitest';
import { hostFinder, resourceName } from '../../../src/attach/outgoing/destinations.ts';
import { OWN_CALL } from '../../../src/attach/outgoing/own-call.ts';
import { workContext } from '../../../src/platform/context.ts';
import { failure, until } from '../../outbound/support.ts';
import { eventsOf, expectAsBare, headOf, hook, resultOf, startUpstream, UPGRADE } from './support.ts';

const connect = ({ host, port }) => net.connect(port, host);
const viaHttp = (url, { body, ...options }) =>
  headOf(http.request(url, { method: 'POST', ...options }).end(body)).then((response) => response.resume().statusCode);

/** Each posts, and gives the status. */
const CLIENTS = {
  fetch: async (url, options) => (await fetch(url, { method: 'POST', ...options })).status,
  'undici.request': async (url, options) =>
    (await undici.request(url, { method: 'POST', dispatcher: new undici.Agent(), ...options })).statusCode,
  'node:http': viaHttp,
  createConnection: (url, options) => viaHttp(url, { createConnection: connect, ...options }),
  axios: async (url, { body, ...options }) =>
    (await axios.post(url, body, { validateStatus: null, proxy: false, ...options })).status,
  got: async (url, options) => (await got.post(url, { throwHttpErrors: false, ...options })).statusCode,
};

describe.each(Object.entries(CLIENTS))('%s', (_, post) => {
  test('statuses, errors and what is sent are as without the agent', async () => {
    const scenario = async ({ url, requests }) => {
      const seen = [];
      for (const path of ['/', '/404', '/429', '/501', '/503', '/reset']) {
        const options = { headers: { 'x-mine': '1' }, body: 'héllo' };
        seen.push(await post(url + path, options).catch((error) => `${error.name} ${error.code ?? error.cause.code}`));
      }
      return [seen, requests.map(({ headers, body }) => [{ ...headers, host: '' }, body])];
    };
    const [seen] = await expectAsBare(scenario, ['success', 'success', 'failure', 'failure', 'failure', 'failure']);
    expect(seen.slice(0, 5)).toEqual([200, 404, 429, 501, 503]);
  });

  test('a call takes its lease in its caller’s context, and is sent only once it has it', async () => {
    const [host, queues] = [await startUpstream(), hook({ paused: true })];
    const call = workContext.run({ priority: 'low', deadlineAt: Infinity }, () => post(`${host.url}/held`, {}));
    await queues.reach('waiting');
    queues.active = false;
    await post(`${host.url}/passed`, {});
    expect(host.paths()).toEqual(['/passed']);
    queues.resume();
    expect(await call).toBe(200);
    expect(queues.leases).toMatchObject([
      { priority: 'low', state: 'success', queue: { name: `//${host.host}`, kind: 'host', size: Infinity } },
    ]);
  });

  test('an abort gives the same error, bare, waiting or running', async () => {
    const host = await startUpstream();
    async function abortWhen(isReady) {
      const controller = new AbortController();
      const call = failure(post(`${host.url}/hold`, { signal: controller.signal }));
      await until(isReady);
      controller.abort();
      const { name, code, message } = await call;
      return { name, code, message };
    }
    const bare = await abortWhen(() => expect(host.requests).toHaveLength(1));
    const queues = hook({ paused: true });
    expect(await abortWhen(() => expect(queues.states()).toEqual(['waiting']))).toEqual(bare);
    queues.resume();
    expect(await abortWhen(() => expect(host.requests).toHaveLength(2))).toEqual(bare);
    await queues.reach('ignored', 'ignored');
  });
});

test('all clients share one queue for a host', async () => {
  const [host, queues] = [await startUpstream(), hook()];
  for (const post of Object.values(CLIENTS)) await post(host.url, {});
  expect([queues.opened.length, queues.leases.length]).toEqual([1, Object.keys(CLIENTS).length]);
});

test('a body that is never read holds no lease', async () => {
  const [{ url }, queues] = [await startUpstream(), hook()];
  await fetch(`${url}/endless`);
  await headOf(http.get(`${url}/endless`).on('error', () => {}));
  expect(queues.states()).toEqual(['success', 'success']);
});

test('upgrades, and uploads that are answered early or never end, say nothing of the host', async () => {
  const [{ url }, queues] = [await startUpstream(), hook()];
  expect(await eventsOf(http.get(url, UPGRADE))).toEqual([101]);
  (await undici.upgrade(url, { protocol: 'echo' })).socket.destroy();
  const early = http.request(`${url}/early`, { method: 'POST' }).on('error', () => {});
  early.write('more to come');
  await headOf(early);
  http.request(url, { method: 'POST' }).on('error', () => {});
  undici.request(url, { method: 'POST', body: new PassThrough() }).catch(() => {});
  await queues.reach(...Array(5).fill('ignored'));
});

describe('node:http', () => {
  const destroyOnTimeout = (request) => request.on('timeout', () => request.socket.destroy(new Error('too slow')));

  test.each([
    ['the timeout option', (url) => destroyOnTimeout(http.get(url, { timeout: 20 }))],
    ['setTimeout()', (url) => destroyOnTimeout(http.get(url).setTimeout(20))],
    ['the agent’s timeout', (url) => destroyOnTimeout(http.get(url, { agent: new http.Agent({ timeout: 20 }) }))],
  ])('%s fires while a call waits', async (_, get) => {
    const url = `${(await startUpstream()).url}/hold`;
    const bare = await eventsOf(get(url));
    expect(bare).toEqual(['timeout', 'too slow']);
    const queues = hook({ paused: true });
    expect(await eventsOf(get(url))).toEqual(bare);
    queues.resume();
    expect(await eventsOf(get(url))).toEqual(bare);
    expect(queues.states()[0]).toBe('ignored');
  });

  test.each([
    ['a host', {}],
    ['a pool that has room', { maxSockets: 2 }],
  ])('axios times out as usual while it waits for %s', async (_, options) => {
    const host = await startUpstream();
    async function call(path, timeout) {
      const config = { timeout, httpAgent: new http.Agent(options), proxy: false };
      return axios.get(host.url + path, config).then(
        ({ status }) => status,
        ({ code, message }) => [code, message],
      );
    }
    const bare = await call('/hold', 20);
    expect(bare).toEqual(['ECONNABORTED', 'timeout of 20ms exceeded']);
    const queues = hook({ paused: true });
    expect(await call('/never', 20)).toEqual(bare);
    const patient = call('/', 60_000);
    await queues.reach('ignored', 'waiting');
    queues.resume();
    expect(await patient).toBe(200);
    expect(host.paths()).not.toContain('/never');
  });

  test('a timeout that ends in destroy() is a failure', async () => {
    const [{ url }, queues] = [await startUpstream(), hook()];
    await eventsOf(http.get(`${url}/hold`, { timeout: 20 }).on('timeout', http.ClientRequest.prototype.abort));
    expect(queues.states()).toEqual(['failure']);
  });

  test.each([
    ['destroy()', (request) => request.destroy()],
    ['destroy(error)', (request) => request.destroy(new Error('mine'))],
    ['abort()', (request) => request.abort()],
  ])('%s is reported as usual', (_, stop) =>
    expectAsBare(
      ({ url }) => {
        const request = http.get(url);
        const events = eventsOf(request);
        stop(request);
        return events;
      },
      ['ignored'],
    ),
  );

  test('agent.destroy() ends calls that wait, as it would have if they had been sent', async () => {
    const { url } = await startUpstream();
    function run() {
      const agent = new http.Agent();
      const events = eventsOf(http.get(url, { agent }));
      agent.destroy();
      return events;
    }
    const bare = await run();
    hook({ paused: true });
    expect([await run(), bare]).toEqual([['ECONNRESET'], ['ECONNRESET']]);
  });

  test('a socket that closes while its request waits fails the request', async () => {
    const [host, queues] = [await startUpstream(), hook({ paused: true })];
    const events = eventsOf(http.get(host.url, { createConnection: connect }));
    await until(() => expect(host.sockets).toHaveLength(1));
    host.sockets[0].end();
    expect([await events, queues.states()]).toEqual([['ECONNRESET'], ['ignored']]);
  });

  test('what Node throws at once is still thrown, and keeps no lease', () => {
    const queues = hook();
    expect(() => http.get({ host: '127.0.0.1', port: 70_000 })).toThrow(/port/i);
    expect(queues.states()).toEqual(['ignored']);
  });

  test('the agent’s own calls pass', async () => {
    const [{ url }, queues] = [await startUpstream(), hook({ paused: true })];
    expect([await eventsOf(http.get(url, { [OWN_CALL]: true })), queues.leases]).toEqual([[200], []]);
  });

  test('a response with no listener is still drained', async () => {
    const [{ url }, queues] = [await startUpstream(), hook({ delaying: true })];
    await once(http.get(url), 'close');
    expect(queues.states()).toEqual(['success']);
  });
});

describe('undici', () => {
  test('headersTimeout fires while a call waits', async () => {
    const [{ url }] = [await startUpstream(), hook({ paused: true })];
    const results = [
      undici.request(`${url}/hold`, { headersTimeout: 20 }),
      undici.request(`${url}/hold`, { dispatcher: new undici.Agent({ headersTimeout: 20 }) }),
    ];
    expect(await Promise.all(results.map(resultOf))).toEqual(Array(2).fill('UND_ERR_HEADERS_TIMEOUT'));
  });

  test('options that are reused after the call do not change it', async () => {
    const scenario = async ({ url, requests }) => {
      const options = { origin: url, path: '/first', method: 'GET', headers: { mine: 'first' } };
      const result = resultOf(new undici.Agent().request(options));
      options.path = '/second';
      options.headers.mine = 'second';
      await result;
      return [requests[0].path, requests[0].headers.mine];
    };
    expect(await expectAsBare(scenario, ['success'])).toEqual(['/first', 'first']);
  });

  test('inherited options and incomplete handlers are left to undici', async () => {
    const scenario = async ({ url }) => {
      const [pool, options] = [new undici.Pool(url), { path: '/', method: 'GET' }];
      const refused = await new Promise((onError) => pool.dispatch(options, { onConnect() {}, onError }));
      return [refused.code, await resultOf(pool.request(Object.create(options)))];
    };
    expect(await expectAsBare(scenario, [])).toEqual(['UND_ERR_INVALID_ARG', '200 ok']);
  });

  test.each([
    ['close', '200 ok'],
    ['destroy', 'UND_ERR_DESTROYED'],
  ])('%s() does to calls that wait what it does to others, and leaves the host’s queue open', async (end, expected) => {
    const [{ url }, queues] = [await startUpstream(), hook({ paused: true })];
    const dispatcher = new undici.Agent();
    const result = resultOf(undici.request(url, { dispatcher }));
    await dispatcher[end]();
    expect([await result, queues.states(), queues.opened[0].closed]).toEqual([expected, ['ignored'], false]);
  });

  test('each hop of a redirect takes a lease of its own host', async () => {
    const [first, second, queues] = [await startUpstream(), await startUpstream(), hook({ delaying: true })];
    await fetch(`${first.url}/302?location=${second.url}`);
    expect(queues.leases.map(({ queue }) => queue.name)).toEqual([`//${first.host}`, `//${second.host}`]);
  });
});

test('the table of hosts drops the least recently used past 1,000', () => {
  const find = hostFinder(hook());
  const [kept, dropped] = [find('//kept:80'), find('//dropped:80')];
  for (let index = 0; index < 998; index++) find(`//${index}:80`);
  find('//kept:80');
  find('//one-more:80');
  expect(find('//kept:80')).toBe(kept);
  expect(find('//dropped:80')).not.toBe(dropped);
});

test('node:http and URLs spell a host alike', () => {
  const names = [resourceName('::1', 80), resourceName('[::1]', '80'), resourceName('API.test', 443)];
  expect(names).toEqual(['//[::1]:80', '//[::1]:80', '//api.test:443']);
});
