import ipaddr from 'ipaddr.js';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Quotas } from '../../src/engine/quotas/quotas.ts';
import { requestOf } from '../policy/support.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const MEMORY = { heapBytes: 1, heapLimitBytes: 1e9, bufferBytes: 0, rssBytes: 1, totalBytes: 1, totalLimitBytes: 1e9 };
const PROXY = '10.0.0.1';

/** An engine on a loop that idles between requests, with a route that has proved quick. */
function warmed(written) {
  const clock = new VirtualClock();
  const { policy } = loadPolicy(written);
  const [random, loadIpaddr] = [seededRandom(1), () => ipaddr];
  const quotas = new Quotas({ clock, random, ipaddr: loadIpaddr });
  const { now, wallNow, after } = clock;
  const engine = new Engine(
    {
      loop: { now, wallNow, after, idleMs: now, defer: (task) => after(0, task) },
      signals: { memory: () => MEMORY },
      reporter: { log() {}, fault: (_stage, error) => expect.unreachable(error) },
      captureScope: () => ({ runInAsyncScope: (task) => task() }),
      random,
      quotas,
      loadIpaddr,
    },
    policy,
  );
  quotas.update(policy, engine.requests.identity);
  const transport = {
    start: ({ exchange, priority, deadlineAt }) => Object.assign(exchange, { priority, deadlineAt }),
    refuse: ({ exchange }, { reason }) => (exchange.reason = reason),
    progress: ({ exchange }) => (exchange.slow ? 'working' : 'success'),
    watch: (ticket) => (ticket.exchange.finish = () => engine.finish(ticket, 'success')),
  };
  function send(headers, exchange = {}) {
    clock.advance(1);
    const ticket = engine.requests.admit(requestOf('/', headers, PROXY), exchange, transport);
    return Object.assign(exchange, { passed: ticket === undefined });
  }
  const sendMany = (count, headers) => Array.from({ length: count }, () => send(headers));
  sendMany(20);
  return { clock, engine, transport, send, sendMany };
}

const shareOf = (sent) => sent.filter(({ passed }) => passed).length / sent.length;

test.each([
  ['no policy', {}],
  ['trusted proxies', { trustedProxies: [PROXY] }],
  ['a rate limit', { limits: [{ allow: '1000000/s' }] }],
  ['outbound hosts', { outbound: [{ host: 'a.internal' }] }],
])('with %s, a quick route mostly goes without tickets, and every request is counted', (_, policy) => {
  const { engine, sendMany } = warmed(policy);
  expect(shareOf(sendMany(980))).toBeGreaterThan(0.98);
  expect(engine.snapshot().traffic).toMatchObject([{ offered: 1000, admitted: 1000, completed: 1000 }]);
});

test.each([
  ['a CPU target', { targets: { cpu: '500m' } }],
  ['maxConcurrency', { routes: [{ match: '/', maxConcurrency: 5 }] }],
  ['whenBusy: degrade', { routes: [{ match: '/', whenBusy: 'degrade' }] }],
])('under %s, every request takes a ticket', (_, policy) => {
  expect(shareOf(warmed(policy).sendMany(100))).toBe(0);
});

test('a quota stays exact', () => {
  const { engine, sendMany } = warmed({ limits: [{ allow: '100/h', algorithm: 'sliding-log' }] });
  const reasons = sendMany(180).map(({ reason }) => reason);
  expect(reasons).toEqual([...Array(80).fill(undefined), ...Array(100).fill('rate-limit')]);
  expect(engine.snapshot().traffic).toMatchObject([{ offered: 200, admitted: 100, refused: { 'rate-limit': 100 } }]);
});

test("a proxy's class and deadline still hold", () => {
  const { clock, engine, send } = warmed({ trustedProxies: [PROXY] });
  const sent = send({ 'spillway-priority': 'low', 'grpc-timeout': '50m' });
  expect(sent).toEqual({ passed: true, priority: 'low', deadlineAt: clock.time + 50 });
  expect(engine.snapshot().traffic.find(({ priority }) => priority === 'low')).toMatchObject({ completed: 1 });
  expect(send({ 'grpc-timeout': '0m' })).toEqual({ passed: false, reason: 'deadline' });
});

test('a classify callback is asked once for each request', () => {
  const { engine, sendMany } = warmed({});
  let asked = 0;
  engine.requests.classifiers = [() => ({ priority: ++asked % 2 ? 'high' : 'low' })];
  const sent = sendMany(100);
  expect([asked, sent.filter(({ priority }) => priority === 'high').length]).toEqual([100, 50]);
  expect(shareOf(sent)).toBeGreaterThan(0.9);
});

test('a request that outlasts its turn takes a slot, and its route goes back to tickets', () => {
  const { clock, engine, send } = warmed({});
  const slow = send({}, { slow: true });
  expect(slow.passed).toBe(true);
  clock.advance(5);
  expect(engine.snapshot().inFlight).toBe(1);
  expect(send().passed).toBe(false);
  slow.finish();
  expect(engine.snapshot()).toMatchObject({ inFlight: 0, traffic: [{ offered: 22, completed: 22 }] });
});

test.each([
  ['no policy', {}, true],
  ['a class of its own', { routes: [{ match: '/', priority: 'critical' }] }, true],
  ['trusted proxies', { trustedProxies: [PROXY] }, false],
  ['a rate limit', { limits: [{ allow: '1000000/s' }] }, false],
  ['outbound hosts', { outbound: [{ host: 'a.internal' }] }, false],
])('the shortcut is open only where the route alone decides: %s', (_, policy, open) => {
  const { engine } = warmed(policy);
  const passes = engine.requests.plainPass(requestOf('/', {}, PROXY));
  expect(passes !== undefined).toBe(open);
  if (passes) engine.requests.lane.ended(passes, passes.rank);
  const count = open ? 21 : 20;
  expect(engine.snapshot().traffic).toMatchObject([{ offered: count, admitted: count, completed: count }]);
});

test('a request that took the shortcut and outlasts its turn takes a slot in its own class', () => {
  const { clock, engine, transport } = warmed({ routes: [{ match: '/', priority: 'low' }] });
  const [request, slow] = [requestOf('/', {}, PROXY), { slow: true }];
  engine.requests.lane.followPlain(engine.requests.plainPass(request), request, slow, transport);
  clock.advance(5);
  expect(engine.snapshot().inFlight).toBe(1);
  slow.finish();
  expect(engine.snapshot()).toMatchObject({ inFlight: 0, traffic: [{ priority: 'low', offered: 21, completed: 21 }] });
});
