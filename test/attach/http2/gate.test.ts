import { once } from 'node:events';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Agent } from '../../../src/agent.ts';
import { loadPolicy } from '../../../src/config/load.ts';
import { classify, current } from '../../../src/index.ts';
import { certificate } from '../../support/certificate.ts';
import { connectTo, latch, startAgent } from './support.ts';
import { until } from '../net/support.ts';

const POST = { ':method': 'POST' };
const ONE_AT_A_TIME = { routes: [{ match: '/**', maxConcurrency: 1, whenBusy: 'delay' }], queue: { maxWait: '30s' } };

/** Each API, behind one shape of handler: `{ path, input, reply(status, headers), output }`. */
const fromStream = (handle) => (stream, headers) => {
  stream.on('error', () => {});
  const reply = (status = 200, more = {}) => stream.destroyed || stream.respond({ ':status': status, ...more });
  handle({ path: headers[':path'], input: stream, reply, output: stream });
};
const APIS = {
  'core streams': (handle) => http2.createServer().on('stream', fromStream(handle)),
  'streams of a session': (handle) =>
    http2.createServer().on('session', (session) => session.on('stream', fromStream(handle))),
  'the compatibility API': (handle) =>
    http2.createServer((request, response) => {
      const reply = (status = 200, more = {}) => response.writeHead(status, more);
      handle({ path: request.url, input: request, reply, output: response });
    }),
};
function send({ reply, output }, body = 'ok') {
  reply();
  output.end(body);
}

describe.each(Object.entries(APIS))('%s', (_name, serve) => {
  /** One slot, which `/hold` keeps until `release()`. */
  async function occupied(handle, policy = {}) {
    const world = startAgent({ ...ONE_AT_A_TIME, ...policy });
    const { open: release, opened } = latch();
    const held = [];
    const server = serve((call) => {
      if (call.path !== '/hold') return handle(call);
      held.push(call);
      return opened.then(() => send(call));
    });
    const client = await connectTo(server);
    const holder = client.open('/hold');
    await world.reaches({ inFlight: 1 });
    return { ...world, ...client, server, holder, held, release };
  }

  test('fifty streams on one session with a quota of ten: ten are served, and the session lives', async () => {
    const { total } = startAgent({ limits: [{ name: 'ten', match: '/limited', allow: '10/h' }] });
    let handled = 0;
    const { get, session } = await connectTo(serve((call) => send(call, String(++handled))));
    const answers = await Promise.all(Array.from({ length: 50 }, () => get('/limited')));
    const withStatus = (wanted) => answers.filter(({ status }) => status === wanted);
    expect([withStatus(200).length, withStatus(429).length, handled, total('offered')]).toEqual([10, 40, 10, 50]);
    expect(withStatus(200)[0].headers).toHaveProperty('ratelimit-policy');
    const [refused] = withStatus(429);
    expect(refused.headers).toMatchObject({
      'content-type': 'application/problem+json',
      'retry-after': expect.stringMatching(/^\d+$/),
    });
    expect(JSON.parse(refused.body)).toMatchObject({ status: 429, reason: 'rate-limit', limit: 'ten' });
    expect((await get('/limited', { ':method': 'HEAD' })).status).toBe(429);
    expect([(await get('/other')).status, session.closed]).toEqual([200, false]);
  });

  test('a request that waited keeps its body and trailers', async () => {
    const { open, reaches, release } = await occupied(async (call) => {
      let trailers;
      call.input.on('trailers', (received) => (trailers = received));
      const body = await text(call.input);
      send(call, `${body.length} ${(trailers ?? call.input.trailers).sum}`);
    });
    const uploads = [10, 300_000].map((size) => {
      const stream = open('/upload', POST, { waitForTrailers: true });
      return stream.on('wantTrailers', () => stream.sendTrailers({ sum: 'abc' })).end('x'.repeat(size));
    });
    await reaches({ queued: 2 });
    await sleep(30);
    release();
    expect(await Promise.all(uploads.map(async ({ answer }) => (await answer).body))).toEqual(['10 abc', '300000 abc']);
    await reaches({ inFlight: 0 });
  });

  test('a waiting stream that is reset, with or without an error, still starts, and keeps no slot', async () => {
    let started = 0;
    const { open, get, reaches, release } = await occupied((call) => send(call, String(++started)));
    const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR, NGHTTP2_NO_ERROR } = http2.constants;
    const codes = [NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR, NGHTTP2_NO_ERROR];
    const streams = codes.map(() => open('/work'));
    await reaches({ queued: 3 });
    streams.forEach((stream, at) => stream.close(codes[at]));
    await Promise.all(streams.map(({ answer }) => answer));
    release();
    expect((await get('/work')).body).toBe('4');
    await reaches({ inFlight: 0, queued: 0 });
  });

  test('streams that wait when the app destroys their session leave the queue', async () => {
    const { open, reaches, held, release } = await occupied(() => expect.unreachable());
    open('/work');
    await reaches({ queued: 1 });
    (held[0].input.stream ?? held[0].input).session.destroy();
    await reaches({ queued: 0 });
    release();
  });

  test('a handler whose client left holds its slot until it ends, and no longer', async () => {
    const { get, holder, reaches, release, agent } = await occupied(send);
    holder.close(http2.constants.NGHTTP2_CANCEL);
    const next = get('/work');
    await reaches({ queued: 1 });
    await sleep(60);
    expect(agent.snapshot()).toMatchObject({ inFlight: 1, queued: 1 });
    release();
    await sleep(0);
    expect(agent.snapshot().traffic.find(({ route }) => route === '/hold').completed).toBe(1);
    expect((await next).status).toBe(200);
  });

  test('an overload refusal is a 503 that stops the upload, and spares the session', async () => {
    const { open, holder, release } = await occupied(send, { queue: { maxWait: '30ms' } });
    const upload = open('/upload', { ...POST, expect: '100-continue' });
    let invited = false;
    upload.on('continue', () => (invited = true)).write('x'.repeat(1000));
    const { status, body } = await upload.answer;
    expect([status, JSON.parse(body).reason, invited]).toEqual([503, 'max-concurrency', false]);
    release();
    expect((await holder.answer).status).toBe(200);
  });

  test('queued requests are answered when the server and the session close', async () => {
    const { get, reaches, release, server, session } = await occupied(send);
    const queued = get('/work');
    await reaches({ queued: 1 });
    const closed = new Promise((resolve) => server.close(resolve));
    session.close();
    release();
    expect((await queued).status).toBe(200);
    await closed;
  });

  test('long streams flow, and hold no slot', async () => {
    const { reaches, total } = startAgent();
    const outputs = [];
    const { open } = await connectTo(
      serve(({ path, reply, output }) => {
        reply(200, path === '/events' ? { 'content-type': 'text/event-stream' } : {});
        if (path === '/feed') output.write('first ');
        outputs.push(output);
      }),
    );
    const streams = Array.from({ length: 40 }, (_, at) => open(at % 2 ? '/events' : '/feed'));
    await until(() => expect(total('admitted')).toBe(40));
    await reaches({ inFlight: 0 });
    for (const output of outputs) output.end('last');
    const bodies = await Promise.all(streams.map(async ({ answer }) => (await answer).body));
    expect(new Set(bodies)).toEqual(new Set(['first last', 'last']));
  });

  test('a slow upload does not keep others from its slot', async () => {
    const { total } = startAgent(ONE_AT_A_TIME);
    const { open, get } = await connectTo(serve(async (call) => send(call, await text(call.input))));
    const upload = open('/upload', POST);
    upload.write('slow');
    await until(() => expect(total('offered')).toBe(1));
    expect([(await get('/work')).status, total('admitted')]).toEqual([200, 1]);
    expect((await upload.end('ly').answer).body).toBe('slowly');
  });

  test('an upload that has started keeps its slot of a maxConcurrency', async () => {
    const { total, reaches } = startAgent(ONE_AT_A_TIME);
    const { open, get } = await connectTo(serve(async (call) => send(call, (await text(call.input)).slice(-2))));
    const upload = open('/upload', POST);
    upload.write('x'.repeat(300_000));
    await until(() => expect(total('admitted')).toBe(1));
    const next = get('/work');
    await reaches({ queued: 1 });
    await sleep(100);
    expect(total('admitted')).toBe(1);
    expect([(await upload.end('ly').answer).body, (await next).status]).toEqual(['ly', 200]);
  });

  test('current() follows a request into its events, and its signal aborts when the client leaves', async () => {
    startAgent({ routes: [{ match: { host: 'shop.example', path: '/pay' }, priority: 'critical' }] });
    const seen = [];
    const { open } = await connectTo(
      serve(({ input }) => {
        const { signal } = current();
        signal.addEventListener('abort', () => seen.push(signal.reason.name));
        seen.push(current().priority);
        input.once('data', () => seen.push(current().priority));
      }),
    );
    const stream = open('/pay', { ...POST, ':authority': 'shop.example' });
    await until(() => expect(seen).toEqual(['critical']));
    stream.write('late');
    await until(() => expect(seen).toEqual(['critical', 'critical']));
    stream.close(http2.constants.NGHTTP2_CANCEL);
    await until(() => expect(seen[2]).toBe('AbortError'));
  });

  test('a route that is usually instant skips admission, is counted, and takes a slot when it turns slow', async () => {
    const agent = new Agent(loadPolicy({ log: { level: 'silent' } }));
    agent.attach();
    onTestFinished(() => agent.stop());
    const passed = vi.spyOn(agent.engine.calls.fastPath, 'follow');
    const slowPassed = () => passed.mock.calls.some(([{ request }]) => request.url === '/?slow');
    const held = [];
    const { get } = await connectTo(serve((call) => (call.path === '/?slow' ? held.push(call) : send(call))));
    let sent = 0;
    while (!slowPassed()) {
      for (let count = 0; count < 20; count++) await get('/');
      const slow = get('/?slow');
      // A snapshot withdraws the passes, so it must wait for the request.
      await until(() => expect(held).toHaveLength(1));
      await until(() => expect(agent.snapshot().inFlight).toBe(1));
      send(held.pop());
      expect(agent.snapshot().inFlight).toBe(0);
      expect((await slow).status).toBe(200);
      sent += 21;
    }
    expect(agent.snapshot()).toMatchObject({
      traffic: [{ offered: sent, admitted: sent, completed: sent }],
      faults: {},
    });
  });

  test('a server that never listens, and is handed its connections, is gated', async () => {
    startAgent({ limits: [{ name: 'one', allow: '1/h' }] });
    const server = serve(send);
    const { get } = await connectTo(net.createServer((socket) => server.emit('connection', socket)));
    expect([(await get('/')).status, (await get('/')).status]).toEqual([200, 429]);
  });

  test('a HEAD request holds its slot while its handler works', async () => {
    const { reaches } = startAgent(ONE_AT_A_TIME);
    const { open: release, opened } = latch();
    const { get } = await connectTo(serve((call) => opened.then(() => send(call, ''))));
    const answers = [get('/a', { ':method': 'HEAD' }), get('/a', { ':method': 'HEAD' })];
    await reaches({ inFlight: 1, queued: 1 });
    release();
    await reaches({ inFlight: 0, queued: 0 });
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 200]);
  });
});

test('allowHTTP1: both versions share one quota, and each request counts once', async () => {
  const { total } = startAgent({ limits: [{ name: 'four', allow: '4/h' }] });
  const trust = { ca: certificate().cert };
  const server = http2.createSecureServer({ ...certificate(), allowHTTP1: true }, (_, response) => response.end());
  const { get, port } = await connectTo(server, trust);
  const statuses = [];
  for (let round = 0; round < 3; round++) {
    const [response] = await once(https.get({ host: '127.0.0.1', port, agent: false, ...trust }), 'response');
    statuses.push(response.resume().statusCode, (await get('/')).status);
  }
  expect([statuses, total('offered')]).toEqual([[200, 200, 200, 200, 429, 429], 6]);
});

test('a file response carries the quota headers, and pushed streams are not admitted', async () => {
  const { total, reaches } = startAgent({ limits: [{ name: 'some', allow: '5/h' }] });
  const server = http2.createServer().on('stream', (stream) => {
    stream.pushStream({ ':path': '/pushed' }, (_error, pushed) => pushed.respond({}, { endStream: true }));
    stream.respondWithFile(fileURLToPath(import.meta.url));
  });
  const { headers, body } = await (await connectTo(server)).get('/');
  expect(headers).toHaveProperty('ratelimit');
  expect([body.includes('pushed streams'), total('offered')]).toEqual([true, 1]);
  await reaches({ inFlight: 0 });
});

test('classify() sees the method, target, headers and peer, and a listener added later is gated', async () => {
  startAgent();
  const seen = [];
  onTestFinished(
    classify(({ method, url, headers, socket }) => {
      seen.push(method, url, headers['x-plan'], socket.remoteAddress);
      return { priority: 'low' };
    }),
  );
  const server = http2.createServer();
  const { get } = await connectTo(server);
  server.on('request', (_request, response) => response.end(current().priority));
  expect((await get('/a?b', { 'x-plan': 'free' })).body).toBe('low');
  expect(seen).toEqual(['GET', '/a?b', 'free', '127.0.0.1']);
});

test('a mock that the app emits goes straight to its listeners', async () => {
  const { total } = startAgent();
  const seen = [];
  const server = http2.createServer().on('stream', (stream) => seen.push(stream));
  await connectTo(server);
  server.emit('stream', { session: {} }, {});
  expect([seen, total('offered'), {}.end]).toEqual([[{ session: {} }], 0, undefined]);
});

test('shadow mode refuses nothing, and a CONNECT stream, which has no path, passes', async () => {
  const { agent } = startAgent({ mode: 'shadow', limits: [{ name: 'one', match: '/a', allow: '1/h' }] });
  const { get, session } = await connectTo(APIS['core streams'](send));
  expect([(await get('/a')).status, (await get('/a')).status]).toEqual([200, 200]);
  expect(agent.snapshot().traffic[0].shadowRefused).toEqual({ 'rate-limit': 1 });
  expect(await text(session.request({ ':method': 'CONNECT', ':authority': 'a:1' }).end())).toBe('ok');
});
