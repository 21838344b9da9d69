import { describe, expect, test } from 'vitest';
import { eventually, HASTY, ONE, PATIENT, reasonOf, SERVE, serve, statuses, times, total } from './support.ts';

const TRUSTED = { trustedProxies: 'loopback' };
const IMPORTING = `require('spillway'); ${SERVE}`;
const as = (priority) => ({ headers: { 'spillway-priority': priority } });
const within = (ms) => ({ headers: { 'x-envoy-expected-rq-timeout-ms': ms } });

test('a refusal names its reason, jitters Retry-After, keeps the connection and is logged as an episode', async () => {
  const app = await serve({ policy: { ...HASTY, corsOrigins: 'https://shop.example' } });
  const release = await app.occupy();
  const from = (origin) => app.send('/one/a?id=refused', { headers: { origin } });
  const [stranger, ...answers] = await Promise.all([
    from('https://other.example'),
    ...times(40, () => from('https://shop.example')),
  ]);
  await release();

  expect(statuses(answers)).toEqual([503]);
  expect(JSON.parse(answers[0].body)).toMatchObject({
    status: 503,
    title: 'Service Unavailable',
    reason: 'max-concurrency',
  });
  expect(answers[0].headers).toMatchObject({
    'content-type': 'application/problem+json',
    connection: 'keep-alive',
    'access-control-allow-origin': 'https://shop.example',
    'access-control-expose-headers': expect.stringContaining('retry-after'),
  });
  expect(stranger.headers).not.toHaveProperty('access-control-allow-origin');
  const waits = new Set(answers.map(({ headers }) => headers['retry-after']));
  expect(waits.size).toBeGreaterThan(1);
  for (const wait of waits) expect(wait).toMatch(/^[1-9]$/);

  await app.printed(/Shedding ended after \d+ s \(max-concurrency\)/);
  expect(app.output()).toMatch(/^spillway: Shedding normal and low: .*\/one.* is at its maxConcurrency, limit 1$/m);
  expect((await app.drained()).started).toEqual([]);
});

describe('priority', () => {
  test('comes from classify, then routes, then a trusted header, and follows the request across awaits', async () => {
    const routes = [
      { match: 'POST /checkout', priority: 'critical' },
      { match: { host: 'batch.example' }, priority: 'low' },
      { match: { header: { 'x-plan': 'gold' } }, priority: 'high' },
    ];
    const source = `require('spillway').classify(({ headers }) => headers['x-tag'] && { priority: headers['x-tag'] }); ${SERVE}`;
    const app = await serve({ source, policy: { ...TRUSTED, routes } });
    const cases = [
      ['normal', '/checkout', {}],
      ['critical', '/checkout', { method: 'POST' }],
      ['low', '/', { headers: { host: 'batch.example' } }],
      ['high', '/', { headers: { 'x-plan': 'gold' } }],
      ['high', '/', as('high')],
      ['critical', '/checkout', { method: 'POST', ...as('low') }],
      ['high', '/checkout', { method: 'POST', headers: { 'x-tag': 'high' } }],
    ];
    const answers = await Promise.all(cases.map(([, path, options]) => app.send(`${path}?context`, options)));
    expect(answers.map(({ body }) => JSON.parse(body))).toEqual(
      cases.map(([priority]) => ({ priority, degraded: false, inner: 'low' })),
    );
  });

  test('orders the queue, and is still current after the wait', async () => {
    const app = await serve({ source: IMPORTING, policy: { ...TRUSTED, routes: [ONE], queue: PATIENT } });
    const release = await app.occupy();
    const classes = ['low', 'normal', 'high', 'critical'];
    const answers = classes.map((name) => app.send(`/one/a?context&id=${name}`, as(name)));
    await app.reaches({ queued: 4, started: [] });
    await release();
    expect((await Promise.all(answers)).map(({ body }) => JSON.parse(body).priority)).toEqual(classes);
    expect((await app.drained()).started).toEqual(classes.toReversed());
  });

  test('decides who loses a place in a full queue', async () => {
    const app = await serve({ policy: { ...TRUSTED, routes: [ONE], queue: { ...PATIENT, maxLength: 2 } } });
    const release = await app.occupy();
    const [low, high] = [app.send('/one/a', as('low')), app.send('/one/a', as('high'))];
    await app.reaches({ queued: 2 });
    const critical = app.send('/one/a', as('critical'));
    expect(reasonOf(await low)).toBe('queue-full');
    expect(reasonOf(await app.send('/one/a'))).toBe('queue-full');
    await release();
    expect(statuses([await high, await critical])).toEqual([200]);
    await app.drained();
  });
});

describe('whenBusy', () => {
  const refusing = (answers) => answers.some(({ status }) => status === 503);

  test('delay waits out an overload in which reject is refused', async () => {
    const routes = [{ match: '/delay', whenBusy: 'delay' }];
    const app = await serve({ policy: { routes, queue: PATIENT } });
    const answers = await app.flood([...times(9, () => '/reject?block=15'), '/delay?block=15'], 4, refusing);
    expect(statuses(answers.filter(({ path }) => path.startsWith('/delay')))).toEqual([200]);
    expect((await app.drained()).traffic.find(({ route }) => route.includes('delay')).delayed).toBeGreaterThan(0);
  });

  test('degrade tells the handler, and refuses if that is not enough', async () => {
    const app = await serve({ source: IMPORTING, policy: { routes: [{ match: '/**', whenBusy: 'degrade' }] } });
    expect(JSON.parse((await app.send('/?context')).body).degraded).toBe(false);
    const answers = await app.flood(['/?context&block=15'], 4, refusing);
    const degraded = answers.filter(({ body }) => JSON.parse(body).degraded);
    expect(degraded.length).toBeGreaterThan(0);
    expect(total(await app.drained(), 'degraded')).toBe(degraded.length);
  });

  test('redirect keeps the method, body and query, and happens once', async () => {
    const to = (redirect) => ({ queue: { maxWait: '500ms' }, routes: [{ ...ONE, whenBusy: { redirect } }] });
    const spare = await serve({ policy: to('/one/again') });
    const app = await serve({ policy: to(`http://127.0.0.1:${spare.port}`) });
    const post = () => fetch(`http://127.0.0.1:${app.port}/one/a?echo`, { method: 'POST', body: 'order' });
    await app.occupy();
    const moved = await post();
    expect(moved.url).toBe(`http://127.0.0.1:${spare.port}/one/a?echo&spillway-redirected=1`);
    expect(await moved.text()).toBe('order');
    await spare.occupy();
    expect((await post()).status).toBe(503);
    expect(total(await spare.ask('state'), 'refused')).toBe(1);
  });
});

test('maxConcurrency is exact, and a longLived route holds no slot', async () => {
  const routes = [
    { match: '/three', maxConcurrency: 3 },
    { match: '/poll', longLived: true },
  ];
  const app = await serve({ policy: { routes, queue: PATIENT } });
  const answers = [...times(5, () => app.send('/three?hold')), ...times(10, () => app.send('/poll?hold'))];
  await app.reaches({ held: 13, inFlight: 3, queued: 2 });
  await app.ask('release');
  await app.reaches({ held: 2, inFlight: 2, queued: 0 });
  await app.ask('release');
  expect(statuses(await Promise.all(answers))).toEqual([200]);
  await app.drained();
});

test('short of overload, a request whose client leaves the queue is run in its turn', async () => {
  const app = await serve({ policy: { routes: [ONE], queue: PATIENT } });
  const release = await app.occupy();
  const leaver = app.send('/one/a?id=leaver');
  await app.reaches({ queued: 1 });
  const stayers = times(2, () => app.send('/one/a?id=stayer'));
  await app.reaches({ queued: 3 });
  leaver.leave();
  await leaver;
  await app.ask('state');
  await release();
  expect(statuses(await Promise.all(stayers))).toEqual([200]);
  expect((await app.drained()).started).toEqual(['leaver', 'stayer', 'stayer']);
});

describe('deadlines', () => {
  test('shorten the wait, and expired work never starts', async () => {
    const app = await serve({ policy: { ...TRUSTED, routes: [ONE], queue: { maxWait: '10min' } } });
    expect(reasonOf(await app.send('/?id=expired', { headers: { 'grpc-timeout': '0m' } }))).toBe('deadline');
    const release = await app.occupy();
    expect(reasonOf(await app.send('/one/a?id=envoy', within(30)))).toBe('deadline');
    expect(reasonOf(await app.send('/one/a?id=grpc', { headers: { 'grpc-timeout': '30m' } }))).toBe('deadline');
    await release();
    expect((await app.drained()).started).toEqual([]);
  });

  test('count the time spent in a proxy against the wait', async () => {
    const app = await serve({ policy: { ...TRUSTED, routes: [ONE], queue: { maxWait: '2s' } } });
    const since = (ms) => ({ headers: { 'x-request-start': `t=${Date.now() - ms}` } });
    await app.send('/', since(0));
    await app.occupy();
    const order = [];
    const send = (name, ms) => app.send('/one/a', since(ms)).then(({ status }) => order.push([name, status]));
    await Promise.all([send('fresh', 0), send('stale', 60_000)]);
    expect(order).toEqual([
      ['stale', 503],
      ['fresh', 503],
    ]);
  });

  test('current().signal aborts when time runs out or the client leaves, and not after an answer', async () => {
    const app = await serve({ source: IMPORTING, policy: TRUSTED });
    await app.send('/?signal=answered');
    await eventually(async () => expect((await app.send('/?signal=late', within(200))).body).toBe('aborted'));
    const leaver = app.send('/?signal=left&id=leaver');
    await app.reaches({ started: ['leaver'] });
    leaver.leave();
    await app.reaches({ notes: ['late: TimeoutError', 'left: AbortError'] });
    await app.drained();
  });
});

test.each([
  ['the event loop', '/?block=15', 'event-loop'],
  ['a pool', '/?pool=12', 'saturated'],
])('shadow mode counts an overload of %s, and refuses and delays nothing', async (_, path, cause) => {
  const app = await serve({ policy: { mode: 'shadow' } });
  for (let count = 0; count < 30; count++) await app.send(path);
  const counted = async () => cause in (await app.ask('state')).traffic[0].shadowRefused;
  // Only the first cause is logged. The flood pauses for the probe, which shadow mode does not hurry.
  const enough = (_, sent) => sent % 20 === 0 && app.output().includes('would shed') && counted();
  const answers = await app.flood([path], 4, enough);
  expect(statuses(answers)).toEqual([200]);
  const state = await app.drained();
  expect([total(state, 'refused'), total(state, 'delayed')]).toEqual([0, 0]);
  expect(app.output()).toMatch(/Watching this process in shadow mode.*Shadow mode would shed/s);
});

test('a trivial route is counted exactly, and takes slots once it turns slow', async () => {
  // Importing the package would close the fast lane, so the first snapshot comes last.
  const source = `let slow = false;
    commands.slow = () => (slow = true);
    commands.started = () => notes.length;
    listen(http.createServer((request, response) => {
      if (request.url !== '/quick') handle(request, response);
      else if (slow) notes.push(0);
      else response.end('ok');
    }));`;
  const app = await serve({ source });
  const get = 'GET /quick HTTP/1.1\r\nhost: a\r\n\r\n';
  const connection = app.raw('');
  for (let round = 1; round <= 20; round++) {
    connection.socket.write(get.repeat(100));
    await eventually(() => expect(connection.received.match(/200 OK/g)).toHaveLength(100 * round));
  }
  await app.ask('slow');
  connection.socket.write(get.repeat(40));
  await eventually(async () => expect(await app.ask('started')).toBe(40));
  await app.reaches({ inFlight: 40, traffic: [{ offered: 2040, admitted: 2040, completed: 2000 }] });
});
