import { expect, test } from 'vitest';
import { Monitor } from '../../src/telemetry/admin/monitor.ts';
import { Workers } from '../../src/telemetry/admin/workers.ts';
import { measure } from '../../src/telemetry/metrics/measure.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { buckets, pool, snapshot, traffic } from './support.ts';

const alone = (own) => ({ own, workers: [], readings: measure(own) });

/** After `seconds` of 100 low and 10 critical requests a second, of which 60 low ones are refused. */
const overloaded = (seconds, changes) =>
  snapshot({
    shedding: { reason: 'saturated', priority: 'low', gate: '/reports', limit: 14 },
    gates: [{ name: '/reports', kind: 'route', limit: 14, inFlight: 14, queued: 5, routes: ['/reports'] }],
    traffic: [
      traffic({ route: '/pay', priority: 'critical', offered: 10 * seconds, admitted: 10 * seconds }),
      traffic({
        route: '/reports',
        priority: 'low',
        offered: 100 * seconds,
        admitted: 40 * seconds,
        completed: 40 * seconds,
        latencyMs: 3000 * seconds,
        latencyBuckets: buckets({ 100: 40 * seconds }),
        refused: { saturated: 50 * seconds, deadline: 10 * seconds },
      }),
    ],
    ...changes,
  });

function watch(seconds, at = overloaded) {
  const clock = new VirtualClock();
  const monitor = new Monitor('shop', clock);
  for (let second = 0; second < seconds; second++, clock.advance(1000)) monitor.record(alone(at(second)));
  return { clock, monitor, status: (after) => monitor.status(alone(at(seconds)), after) };
}

test('the status says what is shed, how much, why and since when', () => {
  const status = watch(20).status();
  expect(status).toMatchObject({
    state: 'shedding',
    summary: 'Shedding low: /reports is saturated, limit 14',
    since: status.now - 20_000,
    requests: { offeredPerSecond: 110, servedPerSecond: 50, refusedPerSecond: 60 },
    classes: [
      { priority: 'critical', refusedPerSecond: 0, served: 200 },
      { priority: 'low', refusedPerSecond: 60, p99Ms: 99.5 },
    ],
    routes: [
      { route: '/reports', reason: 'saturated', meanLatencyMs: 75, limit: 14 },
      { route: '/pay', reason: undefined, meanLatencyMs: undefined, limit: undefined },
    ],
  });
});

test("a seen resource is listed and charted, and is its routes' limit unless a gate is tighter", () => {
  const host = (name, changes) =>
    pool({ name, kind: 'host', size: undefined, limit: undefined, queued: 0, queuedAtDoor: 0, routes: [], ...changes });
  const routes = ['/reports', '/pay'].map((route) => ({ route, share: 0.5, usedMs: 1 }));
  const resources = [
    host('//quiet', { usedMs: 1 }),
    host('//busy'),
    host('//queued', { queued: 99 }),
    pool({ size: 20, limit: 20, routes }),
  ];
  const shedding = { reason: 'saturated', priority: 'low', gate: pool().name, limit: 20 };
  const status = watch(3, (second) => overloaded(second, { shedding, resources })).status();
  expect(status.resources.map(({ name }) => name)).toEqual([pool().name, '//queued', '//busy', '//quiet']);
  expect(status.routes).toMatchObject([
    { route: '/reports', limit: 14 },
    { route: '/pay', limit: 20 },
  ]);
  expect(status.history.at(-1).gates).toMatchObject([
    { name: pool().name, limit: 20, inFlight: 10, queued: 11 },
    { name: '/reports' },
  ]);
});

test("a cluster's resources are summed by name, and shares are the mean of the workers that know them", () => {
  const copies = [
    pool(),
    pool({ limit: 6, inUse: 5, routes: [{ route: '/pay', share: 1, usedMs: 1 }] }),
    pool({ routes: [] }),
  ];
  const workers = copies.map((copy, id) => ({ id, pid: id, ageMs: 0, snapshot: snapshot({ resources: [copy] }) }));
  const { resources } = new Monitor('shop', new VirtualClock()).status({ ...alone(snapshot()), workers });
  const routes = [
    { route: '/pay', share: 0.6 },
    { route: '/reports/sales', share: 0.305 },
  ];
  expect(resources).toEqual([
    pool({ size: 30, limit: 26, inUse: 25, queued: 12, queuedAtDoor: 21, usedMs: 30_000, routes }),
  ]);
});

test('rates forget what is older than five seconds', () => {
  const calmer = (second) => overloaded(Math.min(second, 10), { shedding: undefined });
  expect(watch(14, calmer).status().requests.refusedPerSecond).toBe(12);
  expect(watch(15, calmer).status().requests.refusedPerSecond).toBe(0);
});

test('the history holds five minutes, and its times rise even if the wall clock steps back', () => {
  const { clock, monitor, status } = watch(400);
  const { history } = status();
  expect(history).toHaveLength(300);
  clock.wallOffset -= 60_000;
  monitor.record(alone(overloaded(400)));
  expect(status(history.at(-1).at).history).toHaveLength(1);
});

test('of many routes, the most refused are shown', () => {
  const crowd = (second) =>
    Array.from({ length: 500 }, (_, index) => traffic({ route: `/${index}`, offered: 999 * second }));
  const status = watch(3, (second) =>
    snapshot({ traffic: [...crowd(second), ...overloaded(second).traffic] }),
  ).status();
  expect([status.routes.length, status.routesNotShown, status.routes[0].route]).toEqual([100, 402, '/reports']);
});

test('other trouble is told in notices', () => {
  const troubled = (second) =>
    snapshot({
      faults: { classify: 1 },
      quotas: {
        limits: [{ name: 'login', allowed: second, refused: 3 * second, shadowRefused: 0, keys: 1, evicted: 0 }],
        redis: { connected: false, commands: 0, errors: 0, fallbacks: 0 },
      },
      outbound: [...'abcde'].map((name) => ({
        name,
        breaker: { state: 'open', opens: 1 },
        pacing: 0,
        retries: { granted: 0, denied: 0 },
      })),
    });
  const { notices, quotas } = watch(3, troubled).status();
  expect(quotas).toEqual([{ name: 'login', allowedPerSecond: 1, refusedPerSecond: 3, shadowRefusedPerSecond: 0 }]);
  const expected = [/login/, /Redis is unreachable/, /open: a, b, c and 2 more/, /faults.*classify/];
  expect(notices).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("a cluster's status adds the workers' limits, shows the worst signal, and does not wait for a blocked worker", async () => {
  const clock = new VirtualClock();
  const workers = new Workers(
    {
      connected: () => [1, 2].map((id) => ({ id, key: 100 + id, pid: 100 + id })),
      ask() {},
    },
    clock,
  );
  const lag = (value) => ({ signals: [{ name: 'eventLoopLag', value }] });
  for (const pid of [101, 102]) workers.enrol(pid, { port: 0 });
  workers.receive(102, overloaded(1, { ...lag(5), shedding: undefined }));
  clock.advance(5000);

  const survey = workers.survey(() => snapshot(lag(999)));
  workers.receive(101, overloaded(1, lag(40)));
  clock.advance(300);
  expect(new Monitor('shop', clock).status(await survey)).toMatchObject({
    summary: 'Shedding low: /reports is saturated, limit 14 (in 1 of 2 workers)',
    notices: ['Workers are not answering, so their figures are old: 2.'],
    gates: [{ name: '/reports', limit: 28, inFlight: 28 }],
    signals: [{ name: 'eventLoopLag', value: 40 }],
    workers: [{ id: 1 }, { id: 2, ageMs: 5300 }],
  });
});

test('workers that come and go leave a bounded number of routes and resources, and the counts of those in use', async () => {
  const clock = new VirtualClock();
  let pid;
  const workers = new Workers({ connected: () => [{ key: pid, id: pid, pid }], ask() {} }, clock);
  let readings;
  for (pid = 1; pid <= 20; pid++) {
    const routes = ['GET /', ...Array.from({ length: 499 }, (_, index) => `GET /scan/${pid}/${index}`)];
    workers.enrol(pid, { port: 0 });
    const survey = workers.survey(snapshot);
    const counts = routes.map((route) => traffic({ route, offered: 1 }));
    const resources = [pool(), ...Array.from({ length: 99 }, (_, index) => pool({ name: `//${pid}.${index}` }))];
    workers.receive(pid, snapshot({ traffic: counts, resources, faults: { [`stage-${pid}`]: 1 } }));
    ({ readings } = await survey);
    expect(readings.of('request.offered').size).toBeLessThanOrEqual(2500);
    expect(readings.of('resource.time').size).toBeLessThanOrEqual(300);
  }
  expect(readings.total('resource.time', ({ resource }) => resource === pool().name)).toBe(200);
  expect(readings.total('request.offered', ({ route }) => route === 'GET /')).toBe(20);
  expect(readings.total('faults')).toBe(20);
});

test('what a worker did before its first report is not charted as a spike', () => {
  const clock = new VirtualClock();
  const monitor = new Monitor('shop', clock);
  const withWorker = (seconds) => {
    const worker = { id: 1, pid: 101, ageMs: 0, snapshot: overloaded(seconds) };
    return { own: snapshot(), workers: [worker], readings: measure(worker.snapshot) };
  };
  for (const survey of [alone(snapshot()), withWorker(3600), withWorker(3601)]) {
    monitor.record(survey);
    clock.advance(1000);
  }
  const { history } = monitor.status(withWorker(3602));
  expect(history.map(({ classes }) => classes[1].offeredPerSecond)).toEqual([0, 100]);
});
