// Agents and dispatchers with a limited number of sockets, where the agent is the wait queue.
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import undici from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../../outbound/support.ts';
import { certificate } from '../../support/certificate.ts';
import { eventsOf, expectAsBare, headOf, hook, resultOf, startUpstream, UPGRADE } from './support.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const startTls = () => startUpstream((listener) => https.createServer(certificate(), listener));

/** Stands for a listed host's protection, which decides when the test says so. */
function listing() {
  const calls = [];
  const begin = () => {
    const call = {
      waiting: true,
      whenDecided: (task) => (call.decide = (refusal) => (Object.assign(call, { waiting: false, refusal }), task())),
      error: () => new Error('refused'),
      answered: (status) => (call.ending ??= status),
      finish: (outcome) => (call.ending ??= outcome),
    };
    return (calls.push(call), call);
  };
  return { calls, begin };
}

describe('http.Agent', () => {
  const pool = (options) => new http.Agent({ keepAlive: true, maxSockets: 1, ...options });

  test('it has a pool for each origin, and lists the waiters as its own', async () => {
    const [first, second, queues] = [await startUpstream(), await startUpstream(), hook()];
    const agent = pool({ maxSockets: '2' });
    const calls = [first, first, first, second].map(({ url }) => eventsOf(http.get(url, { agent })));
    expect(queues.states()).toEqual(['held', 'held', 'waiting', 'held']);
    expect(agent.requests).toEqual({ [Object.keys(agent.sockets)[0]]: [expect.any(http.ClientRequest)] });
    expect(queues.opened).toMatchObject(
      [first, second].map(({ host }) => ({ name: `//${host}`, kind: 'pool', size: 2 })),
    );
    expect(await Promise.all(calls)).toEqual(times(4, () => [200]));
    agent.maxSockets = 3;
    await eventsOf(http.get(first.url, { agent }));
    expect(queues.opened.map(({ size }) => size)).toEqual([3, 2]);
  });

  test.each([true, false])('with keepAlive %s, waiters get the sockets that they would have', async (keepAlive) => {
    async function run() {
      const [{ url, sockets }, agent] = [await startUpstream(), pool({ keepAlive, maxSockets: 2 })];
      const requests = times(10, () => http.get(url, { agent }));
      await Promise.all(requests.map(eventsOf));
      return [sockets.length, requests.map((request) => request.reusedSocket)];
    }
    const bare = await run();
    hook();
    expect([await run(), bare[0]]).toEqual([bare, 2]);
  });

  test('the lease lasts until the body has been read', async () => {
    const [{ url }, queues, agent] = [await startUpstream(), hook(), pool()];
    const [response, next] = [headOf(http.get(url, { agent })), eventsOf(http.get(url, { agent }))];
    await response;
    expect(queues.states()).toEqual(['held', 'waiting']);
    (await response).resume();
    await next;
    expect(queues.states()).toEqual(['success', 'success']);
  });

  const atHead = (act) => (request) => request.on('response', (response) => act(request, response));
  test.each([
    ['a 500', '/500', {}, () => {}, 'failure'],
    ['a server that closes', '/200?connection=close', {}, () => {}, 'success'],
    ['a reset', '/reset', {}, () => {}, 'failure'],
    ['a body that is cut short', '/cut', {}, () => {}, 'failure'],
    ['an upgrade', '/', UPGRADE, () => {}, 'ignored'],
    ['an upgrade that nobody takes', '/', UPGRADE, (request) => request.removeAllListeners('upgrade'), 'ignored'],
    ['a timeout', '/hold', { timeout: 20 }, (request) => request.on('timeout', () => request.destroy()), 'failure'],
    ['destroy() at once', '/', {}, (request) => request.destroy(), 'ignored'],
    ['destroy() during the body', '/endless', {}, atHead((request) => request.destroy()), 'ignored'],
    ['response.destroy()', '/endless', {}, atHead((_, response) => response.destroy()), 'ignored'],
  ])('the slot comes back after %s', (_, path, options, act, ending) =>
    expectAsBare(
      ({ url }) => {
        const agent = pool();
        const requests = [http.get(url + path, { agent, ...options }), http.get(url, { agent })];
        const events = Promise.all(requests.map(eventsOf));
        act(requests[0]);
        return events;
      },
      [ending, 'success'],
    ),
  );

  test('the slot comes back when no socket can be made', async () => {
    const [{ url }, queues, agent] = [await startUpstream(), hook(), pool()];
    agent.createConnection = (_, done) => void setImmediate(done, new Error('no socket'));
    const events = await Promise.all(times(2, () => eventsOf(http.get(url, { agent }))));
    expect([events, queues.states()]).toEqual([times(2, () => ['no socket']), ['ignored', 'ignored']]);
  });

  test('a waiter that is destroyed leaves the queue, and one with a timeout does not', async () => {
    const [host, queues, agent] = [await startUpstream(), hook(), pool()];
    const requests = [http.get(`${host.url}/hold`, { agent }), http.get(`${host.url}/never`, { agent })];
    const patient = http.get(host.url, { agent, timeout: 1 });
    const events = [...requests, patient].map(eventsOf);
    requests[1].destroy();
    expect(await events[1]).toEqual(['ECONNRESET']);
    await host.holding();
    expect(queues.states()).toEqual(['held', 'ignored', 'waiting']);
    host.release();
    await Promise.all(events);
    expect(host.paths()).toEqual(['/hold', '/']);
  });

  test('a timeout runs while a waiter is held back from a socket that is free', async () => {
    const [{ url }] = [await startUpstream(), hook({ paused: true })];
    const request = http.get(`${url}/hold`, { agent: pool(), timeout: 20 });
    expect(await eventsOf(request.on('timeout', () => request.destroy()))).toEqual(['timeout', 'ECONNRESET']);
  });

  test('after agent.destroy(), waiters get new sockets, and the agent still works', async () => {
    const scenario = async (host) => {
      const agent = pool();
      const events = ['/hold', '/'].map((path) => eventsOf(http.get(host.url + path, { agent })));
      await host.holding();
      agent.destroy();
      return [...(await Promise.all(events)), await eventsOf(http.get(host.url, { agent }))];
    };
    expect(await expectAsBare(scenario, ['failure', 'ignored', 'success'])).toEqual([['ECONNRESET'], [200], [200]]);
  });

  test('maxTotalSockets does not leave a waiter behind an idle socket', async () => {
    const [idle, closing, queues] = [await startUpstream(), await startUpstream(), hook()];
    const agent = pool({ maxTotalSockets: 1 });
    const destroyed = [];
    agent.once('free', (socket) => socket.on('end', () => destroyed.push('by the server')));
    const urls = [idle.url, ...times(3, () => `${closing.url}/200?connection=close`)];
    expect(await Promise.all(urls.map((url) => eventsOf(http.get(url, { agent }))))).toEqual(times(4, () => [200]));
    expect([queues.states(), destroyed]).toEqual([times(4, () => 'success'), []]);
  });

  test('sockets that Node counts apart have queues apart', async () => {
    const [{ host }, queues] = [await startTls(), hook()];
    const agent = new https.Agent({ maxSockets: 1, rejectUnauthorized: false });
    const calls = ['a.test', 'b.test', 'a.test'].map((name) =>
      eventsOf(https.get(`https://${host}`, { agent, headers: { host: name } })),
    );
    expect(queues.states()).toEqual(['held', 'held', 'waiting']);
    expect(await Promise.all(calls)).toEqual(times(3, () => [200]));
  });

  test('a waiter’s response comes in its own async context', async () => {
    const [{ url }, agent, storage] = [await startUpstream(), pool(), new AsyncLocalStorage(), hook()];
    const get = () =>
      new Promise((done) => http.get(url, { agent }, (body) => body.resume() && done(storage.getStore())));
    expect(await Promise.all(times(3, (index) => storage.run(index, get)))).toEqual([0, 1, 2]);
  });
});

describe.each([
  ['an undici Client', (url) => new undici.Client(url)],
  ['an undici Pool', (url) => new undici.Pool(url, { connections: 1 })],
  ['an undici Agent', () => new undici.Agent({ connections: 1 })],
  ['a composed Pool', (url) => new undici.Pool(url, { connections: 1 }).compose((dispatch) => dispatch)],
])('%s', (_, open) => {
  const get = (dispatcher, origin, path, options) => dispatcher.request({ origin, path, method: 'GET', ...options });

  test('each request takes one lease, and all share one socket', async () => {
    const [{ url, host, sockets }, queues] = [await startUpstream(), hook()];
    const dispatcher = open(url);
    const results = times(3, () => resultOf(get(dispatcher, url, '/')));
    expect(queues.states()).toEqual(['held', 'waiting', 'waiting']);
    expect(await Promise.all(results)).toEqual(times(3, () => '200 ok'));
    expect(queues.opened).toMatchObject([{ name: `//${host}`, kind: 'pool', size: 1 }]);
    expect([queues.states(), sockets.length]).toEqual([times(3, () => 'success'), 1]);
  });

  test.each([
    ['a 500', (call) => call('/500'), 'failure'],
    ['a reset', (call) => call('/reset'), 'failure'],
    ['a body that is cut short', (call) => call('/cut'), 'failure'],
    ['an abort', (call) => call('/', { signal: AbortSignal.abort(new Error('mine')) }), 'ignored'],
    ['a destroyed body', (call) => call('/endless').then((head) => (head.body.destroy(), head)), 'ignored'],
  ])('the slot comes back after %s', (_, first, ending) =>
    expectAsBare(
      ({ url }) => {
        const call = get.bind(null, open(url), url);
        return Promise.all([first(call), call('/')].map(resultOf));
      },
      [ending, 'success'],
    ),
  );

  test('the slot comes back after an upgrade', async () => {
    const [{ url }, queues] = [await startUpstream(), hook()];
    const dispatcher = open(url);
    const upgrade = dispatcher.upgrade({ origin: url, path: '/', protocol: 'echo' });
    expect(await resultOf(get(dispatcher, url, '/'))).toBe('200 ok');
    (await upgrade).socket.destroy();
    expect(queues.states()).toEqual(['ignored', 'success']);
  });

  test('every waiter learns that the host is down', async () => {
    const [{ url, stop }, queues] = [await startUpstream(), hook()];
    stop();
    const dispatcher = open(url);
    expect(await Promise.all(times(3, () => resultOf(get(dispatcher, url, '/'))))).toEqual(
      times(3, () => 'ECONNREFUSED'),
    );
    expect(queues.states()).toEqual(times(3, () => 'failure'));
  });

  test.each([
    ['close', '200 ok', 'success'],
    ['destroy', 'UND_ERR_DESTROYED', 'ignored'],
  ])('waiters fare in %s() as undici’s own do', async (end, result, ending) => {
    const scenario = async ({ url }) => {
      const dispatcher = open(url);
      const results = times(3, () => resultOf(get(dispatcher, url, '/')));
      const ended = dispatcher[end]();
      results.push(resultOf(get(dispatcher, url, '/')));
      await ended;
      return Promise.all(results);
    };
    const bare = await expectAsBare(scenario, [ending, ending, ending]);
    expect(bare.slice(0, 3)).toEqual([result, result, result]);
  });
});

describe('undici', () => {
  const get = (dispatcher, path = '/') => dispatcher.request({ path, method: 'GET' });

  test('the size is connections times pipelining, and a Pool without a limit is only its host', async () => {
    const [{ url }, queues] = [await startUpstream(), hook()];
    const client = new undici.Client(url, { pipelining: 0 });
    for (const each of [new undici.Pool(url, { connections: 3, pipelining: 2 }), new undici.Pool(url), client]) {
      await resultOf(get(each));
    }
    expect(queues.opened.map(({ kind, size }) => `${kind} ${size}`)).toEqual(['pool 6', 'host Infinity', 'pool 1']);
    client.pipelining = 4;
    await resultOf(get(client));
    expect(queues.opened[2].size).toBe(4);
  });

  test('the slot comes back after a bad argument', () =>
    expectAsBare(
      ({ url }) => {
        const client = new undici.Client(url);
        return Promise.all([get(client, 'no slash'), get(client)].map(resultOf));
      },
      ['ignored', 'success'],
    ));

  test('the lease lasts until the body has come', async () => {
    const [{ url }, queues] = [await startUpstream(), hook()];
    const { body } = await get(new undici.Client(url), '/endless');
    expect(queues.states()).toEqual(['held']);
    body.on('error', () => {}).destroy();
    await queues.reach('ignored');
  });

  test('a full pool still asks for a pause, and then drains', async () => {
    const [{ url }] = [await startUpstream(), hook()];
    const handler = { onConnect() {}, onHeaders() {}, onData() {}, onComplete() {}, onError: expect.unreachable };
    for (const dispatcher of [new undici.Client(url), new undici.Pool(url, { connections: 1 })]) {
      expect(times(2, () => dispatcher.dispatch({ path: '/', method: 'GET' }, handler))).toEqual([false, false]);
      await once(dispatcher, 'drain');
      await dispatcher.close();
    }
  });

  test('over TLS, it is a pool once it is known to speak HTTP/1.1, and never with HTTP/2', async () => {
    const h2 = http2.createSecureServer(certificate(), (_, response) => response.end('ok'));
    await once(h2.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void h2.close());
    const [{ host }, queues] = [await startTls(), hook()];
    for (const origin of [`https://${host}`, `https://127.0.0.1:${h2.address().port}`]) {
      const pool = new undici.Pool(origin, { connections: 1, allowH2: true, connect: { ca: certificate().cert } });
      expect([await resultOf(get(pool)), await resultOf(get(pool))]).toEqual(['200 ok', '200 ok']);
      await pool.destroy();
    }
    expect(queues.leases.map(({ queue }) => queue.kind)).toEqual(['host', 'pool', 'host', 'host']);
  });
});

const CLIENTS = [
  ['http.Agent', (size) => new http.Agent({ maxSockets: size }), (url, agent) => eventsOf(http.get(url, { agent }))],
  [
    'an undici Agent',
    (size) => new undici.Agent(size < Infinity ? { connections: size } : {}),
    (url, dispatcher) => resultOf(undici.request(url, { dispatcher })),
  ],
  [
    'an undici Pool',
    (size, url) => new undici.Pool(url, size < Infinity ? { connections: size } : {}),
    (url, dispatcher) => resultOf(undici.request(url, { dispatcher })),
  ],
];

test.each(CLIENTS)(
  'making %s for each call opens only a few pools, and one that lasts is a pool',
  async (_, open, get) => {
    const [{ url }, queues] = [await startUpstream(), hook()];
    const kinds = () => queues.opened.map(({ kind }) => kind);
    for (let count = 0; count < 20; count++) await get(url, open(2, url));
    expect(kinds()).toEqual([...times(4, () => 'pool'), 'host']);
    const lasting = open(2, url);
    for (let count = 0; count < 60; count++) await get(url, lasting);
    expect(kinds().slice(5)).toEqual(['pool']);
    await queues.reach(...times(80, () => 'success'));
  },
);

describe.each(CLIENTS)('a listed host behind %s', (_, open, get) => {
  test('a call takes the pool’s lease after its protection, and none if it is refused', async () => {
    const [host, protection] = [await startUpstream(), listing()];
    const [queues, client] = [hook({ paused: true }, { [host.host]: protection }), open(1, host.url)];
    const results = times(2, () => get(host.url, client));
    protection.calls[0].decide({ reason: 'throttled' });
    expect([String(await results[0]), queues.leases]).toEqual(['refused', []]);
    protection.calls[1].decide();
    await queues.reach('waiting');
    queues.resume();
    await results[1];
    expect([protection.calls[1].ending, queues.states()]).toEqual([200, ['success']]);
    expect(host.requests.map(({ headers }) => headers['spillway-priority'])).toEqual(['normal']);
  });

  test('without a pool, it takes no lease', async () => {
    const [host, protection] = [await startUpstream(), listing()];
    const queues = hook({}, { [host.host]: protection });
    const result = get(host.url, open(Infinity, host.url));
    protection.calls[0].decide();
    await result;
    await until(() => expect(protection.calls).toMatchObject([{ ending: 200 }]));
    expect(queues.opened).toEqual([]);
  });
});
