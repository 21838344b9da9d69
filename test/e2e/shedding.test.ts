import { describe, expect, onTestFinished, test } from 'vitest';
import { MOST_ROUTES } from '../../src/policy/route-names.ts';
import { compute, fixed, Pool, wait } from '../sim/services.ts';
import { classes, World } from '../sim/world.ts';
import { eventually, HASTY, ONE, PATIENT, reasonOf, SERVE, serve, statuses, times, total } from './support.ts';

const refusals = (answers) => answers.filter(({ status }) => status === 503);
const get = (path, headers = '') => `GET ${path} HTTP/1.1\r\nhost: a\r\n${headers}\r\n`;
const post = (path, length, headers = '') =>
  get(path, `content-length: ${length}\r\n${headers}`).replace('GET', 'POST');

describe('overload', () => {
  test('is what handlers that block for 2 s, back to back, are read as', async () => {
    const app = await serve({ policy: { queue: { maxWait: '1s' } } });
    const answers = await Promise.all(times(6, () => app.send('/?block=2000')));
    expect(statuses(answers)).toEqual([200, 503]);
    expect(reasonOf(refusals(answers)[0])).toBe('event-loop');
  });

  test('is seen in work made of many short immediates', async () => {
    const app = await serve();
    for (let count = 0; count < 30; count++) await app.send('/?steps=60');
    const answers = await app.flood(['/?steps=60'], 4, (so) => refusals(so).length > 0);
    expect(statuses(answers)).toEqual([200, 503]);
    await app.drained();
  });

  test('falls on the lowest class, and never on probes, which are known by their exact path', async () => {
    const routes = [
      { match: '/critical', priority: 'critical' },
      { match: '/**', priority: 'low' },
    ];
    const app = await serve({ policy: { routes } });
    const probes = ['/health', '/healthz', '/livez', '/readyz'];
    const paths = [...probes, '/critical', ...times(4, () => '/healthz/deep?block=20')];
    const answers = await app.flood(paths, 2, (so) => refusals(so).length > 20);
    expect(statuses(answers.filter(({ path }) => !path.includes('deep')))).toEqual([200]);
    await app.send('/', { headers: { 'user-agent': 'kube-probe/1.30' } });
    const counted = answers.filter(({ path }) => !probes.includes(path)).length + 1;
    expect(total(await app.drained(), 'offered')).toBe(counted);
    expect(app.output()).toContain('spillway: Shedding low: the event loop is overloaded');
  });

  test.each(['loop', 'pool'])('of a %s is met as quickly after ten idle minutes as when fresh', (kind) => {
    const firstRefusalMs = (idleMs) => {
      const world = new World({ sampleMs: 60_000 });
      const mix = classes(kind === 'loop' ? compute(fixed(2)) : new Pool(world, 10, fixed(20)).handler);
      world.offer(100, 3000, mix);
      world.pass(idleMs);
      const from = world.clock.time;
      world.offer(1500, 4000, mix);
      return Math.min(...refusals(world.calls).map(({ at, ms }) => at + ms - from));
    };
    const freshMs = firstRefusalMs(0);
    expect(freshMs).toBeLessThan(4000);
    expect(firstRefusalMs(600_000)).toBeLessThan(freshMs * 1.5);
  });
});

describe('nothing is refused', () => {
  test('after a boot that blocks for 3 s, or a frozen process', async () => {
    const app = await serve({ source: `block(3000); ${SERVE}` });
    const answers = await app.flood(['/?sleep=5'], 25, (_, sent) => {
      if (sent === 10) app.child.kill('SIGSTOP');
      if (sent === 50) app.child.kill('SIGCONT');
      return sent === 70;
    });
    expect(statuses(answers)).toEqual([200]);
  });

  test.each([{}, { eventLoopLag: '20ms' }, { cpu: '600m' }])('after one pause of 3 s, with targets %j', (targets) => {
    const world = new World({ targets });
    const mix = classes(compute(fixed(2)));
    world.offer(100, 3000, mix);
    world.replicas[0].post(() => world.replicas[0].burn(3000));
    world.offer(100, 10_000, mix);
    world.pass(5000);
    expect(statuses(world.calls)).toEqual([200]);
  });

  test('in a burst of 100', async () => {
    const app = await serve();
    for (const path of ['/a?block=2', '/b?pool=2']) {
      await app.send(path);
      expect(statuses(await Promise.all(times(100, () => app.send(path))))).toEqual([200]);
    }
  });

  test.each(['loop', 'pool', 'wait'])('in a burst of 100 on a %s, after one request every 5 s', (name) => {
    const world = new World({ sampleMs: 60_000 });
    const handlers = { loop: compute(fixed(5)), pool: new Pool(world, 4, fixed(20)).handler, wait: wait(fixed(200)) };
    const kind = { path: '/work', handle: handlers[name] };
    for (const count of [...times(60, () => 1), 100]) {
      times(count, () => world.send(kind));
      world.pass(5000);
    }
    expect(statuses(world.calls)).toEqual([200]);
  });
});

describe('slots', () => {
  test('are not held by 5,000 idle event streams, long polls and WebSockets', async () => {
    const source = `${SERVE} server.on('upgrade', (_, socket) => socket.on('error', () => {}).write('HTTP/1.1 101 hello\\r\\n\\r\\n'));`;
    const app = await serve({ source, policy: { routes: [{ match: '/poll', longLived: true }], queue: PATIENT } });
    const [streams, polls, sockets] = [[], [], []];
    for (let round = 1; round <= 50; round++) {
      streams.push(...times(40, () => app.raw(get('/events?stream&hold'))));
      polls.push(...times(40, () => app.raw(get('/poll?hold'))));
      sockets.push(...times(20, () => app.raw(get('/ws', 'connection: upgrade\r\nupgrade: websocket\r\n'))));
      await app.reaches({ held: round * 80 });
    }
    await eventually(() =>
      expect([...streams, ...sockets].every(({ received }) => received.includes('hello'))).toBe(true),
    );
    await app.drained();
    expect(statuses(await Promise.all(times(20, () => app.send('/other?sleep=5'))))).toEqual([200]);
    await app.ask('release');
    await eventually(() => expect(polls.every(({ received }) => received.endsWith('ok'))).toBe(true));
  });

  /** Keeps sending until the returned function ends the body, and then waits for the answer. */
  function uploadSlowly(app, path) {
    const upload = app.raw(`${get(path, 'transfer-encoding: chunked\r\n').replace('GET', 'POST')}1\r\na\r\n`);
    const timer = setInterval(() => upload.socket.write('1\r\na\r\n'), 20);
    onTestFinished(() => clearInterval(timer));
    return () => {
      clearInterval(timer);
      upload.socket.write('1\r\nb\r\n0\r\n\r\n');
      return eventually(() => expect(upload.received).toMatch(/^HTTP\/1.1 200 .*\r\na+b$/s));
    };
  }

  test('are not held by clients that upload or read slowly', async () => {
    const app = await serve({ policy: { routes: [ONE], queue: PATIENT } });
    const uploads = times(5, () => uploadSlowly(app, '/one/a?echo&id=upload'));
    times(2, () => app.raw(get('/one/a?large&id=read')).socket.pause());
    await eventually(async () => expect(total(await app.ask('state'), 'offered')).toBe(7));
    expect((await app.send('/one/a')).status).toBe(200);
    await app.reaches({ started: ['read', 'read'], inFlight: 0 });
    await Promise.all(uploads.map((end) => end()));
    expect((await app.drained()).gates.filter(({ kind }) => kind === 'route')).toEqual([]);
  });

  test.each([1, 2, 6])('never exceed a maxConcurrency of %i when slow uploads end together', async (maxConcurrency) => {
    const source = `
      let working = 0;
      listen(http.createServer(async (request, response) => {
        if (request.method === 'GET') return handle(request, response);
        const body = Buffer.concat(await request.toArray());
        notes.push(++working);
        setTimeout(() => (working--, response.end(body)), 30);
      }));`;
    const app = await serve({ source, policy: { routes: [{ ...ONE, maxConcurrency }], queue: PATIENT } });
    const uploads = times(20, () => uploadSlowly(app, '/one/a'));
    await eventually(async () => expect(total(await app.ask('state'), 'offered')).toBe(20));
    // While most slots are free, an upload starts at once.
    expect(total(await app.ask('state'), 'admitted')).toBeLessThanOrEqual(maxConcurrency / 2);
    expect((await app.send('/one/a?sleep=50')).status).toBe(200);
    await Promise.all(uploads.map((end) => end()));
    const { notes } = await app.drained();
    expect(notes).toHaveLength(20);
    expect(Math.max(...notes)).toBeLessThanOrEqual(maxConcurrency);
  });

  test('are not all taken by slow uploads that arrive together and wait for the loop', async () => {
    const app = await serve({ policy: { routes: [{ ...ONE, maxConcurrency: 2 }], queue: { maxWait: '5s' } } });
    const [blocker, ...uploads] = times(5, () => app.raw(get('/')));
    await eventually(() => expect([blocker, ...uploads].every(({ received }) => received.endsWith('ok'))).toBe(true));
    // The second of these waits for the loop, and so does whatever is read while it does.
    blocker.socket.write(get('/?block=100') + get('/?block=100'));
    for (const { socket } of uploads) socket.write(`${post('/one/a?echo', 2)}a`);
    await eventually(async () => expect(total(await app.ask('state'), 'offered')).toBe(11));
    await eventually(async () => expect((await app.ask('state')).gates[0].queued).toBe(0));
    expect((await app.ask('state')).gates.find(({ kind }) => kind === 'rule').inFlight).toBe(1);
    for (const { socket } of uploads) socket.write('b');
    await eventually(() => expect(uploads.every(({ received }) => received.endsWith('ab'))).toBe(true));
  });

  test('are each released once when 1,000 clients abort: queued, running or never answered', async () => {
    const app = await serve({ policy: { routes: [{ ...ONE, whenBusy: 'delay' }], queue: PATIENT } });
    const release = await app.occupy();
    const clients = [];
    for (let round = 1; round <= 10; round++) {
      const paths = [...times(40, () => '/one/a?id=queued'), ...times(30, () => ['/run?hold', '/lost?never']).flat()];
      clients.push(...paths.map((path) => app.raw(get(path))));
      await app.reaches({ queued: round * 40, inFlight: 1 + round * 60 });
    }
    for (const { socket } of clients) socket.destroy();
    await app.ask('state');
    await release();
    const state = await app.drained();
    // Those that were queued arrived whole, so they are run, unless their queue stood long enough to be an overload.
    const ran = state.started.length;
    expect([total(state, 'completed'), total(state, 'refused')]).toEqual([601 + ran, 400 - ran]);
    expect((await app.send('/one/a')).status).toBe(200);
  });
});

describe('state stays bounded', () => {
  const word = (number) =>
    [...number.toString(26)].map((digit) => String.fromCharCode(97 + parseInt(digit, 26))).join('');

  test('over many paths on the wire', async () => {
    const app = await serve();
    const { socket } = app.raw('');
    for (let round = 0; round < 20; round++) {
      socket.write(times(100, (index) => get(`/${word(round)}x/${word(index)}x`)).join(''));
      await eventually(async () => expect(total(await app.ask('state'), 'offered')).toBe(100 * (round + 1)));
    }
    expect((await app.drained()).traffic.length).toBeLessThanOrEqual(MOST_ROUTES + 1);
  });

  test('over 100,000 paths and a million callers that all queue', async () => {
    const { getHeapStatistics, setFlagsFromString } = await import('node:v8');
    setFlagsFromString('--expose-gc');
    const collect = (await import('node:vm')).runInNewContext('gc');
    const heapBytes = () => (collect(), getHeapStatistics().used_heap_size);
    const world = new World({
      sampleMs: 60_000,
      routes: [{ match: '/**', maxConcurrency: 1, name: 'one' }],
      queue: { maxLength: 100 },
    });
    const open = new World({ sampleMs: 60_000 });
    const transport = { start() {}, refuse() {}, watch() {}, progress: () => 'working' };
    const instant = { ...transport, progress: () => 'success' };
    const [{ engine }, { engine: openEngine }] = [world.replicas[0], open.replicas[0]];
    const request = (url, key) => ({ method: 'GET', url, headers: { 'x-api-key': key }, socket: {} });

    const beforeBytes = heapBytes();
    for (let count = 0; count < 1_000_000; count++) {
      engine.requests.admit(request('/a', `key-${count}`), {}, transport);
      if (count % 10 === 0)
        openEngine.requests.admit(request(`/${word(count % 997)}x/${word(count)}x`, 'key'), {}, instant);
      if (count % 1000 === 0) for (const one of [world, open]) one.pass(1);
    }
    expect(heapBytes() - beforeBytes).toBeLessThan(20 * 2 ** 20);
    expect(engine.snapshot().queued).toBe(100);
    expect(openEngine.snapshot().traffic.length).toBeLessThanOrEqual(MOST_ROUTES + 1);
  });
});

describe('a refused upload', () => {
  test('is not invited, while an admitted one is', async () => {
    const app = await serve({ policy: { ...HASTY, queue: { maxWait: '500ms' } } });
    const expecting = () => app.raw(post('/one/a?echo', 2, 'expect: 100-continue\r\n'));
    const release = await app.occupy();
    const refused = expecting();
    await eventually(() => expect(refused.received).toMatch(/^HTTP\/1.1 503/));
    await release();
    const admitted = expecting();
    await eventually(() => expect(admitted.received).toBe('HTTP/1.1 100 Continue\r\n\r\n'));
    admitted.socket.write('ab');
    await eventually(() => expect(admitted.received).toMatch(/200 OK.*\r\nab$/s));
  });

  test('is answered before it ends, and leaves the connection in step', async () => {
    const app = await serve({ policy: { routes: [ONE, { match: '/next', priority: 'exempt' }], queue: HASTY.queue } });
    await app.occupy();
    const half = 'x'.repeat(4 * 2 ** 20);
    const upload = app.raw(post('/one/a?echo', 2 * half.length) + half);
    await eventually(() => expect(upload.received).toMatch(/^HTTP\/1.1 503/));
    upload.socket.write(half + get('/next'));
    await eventually(() => expect(upload.received).toMatch(/}HTTP\/1.1 200 OK.*\r\nok$/s));
  });
});
