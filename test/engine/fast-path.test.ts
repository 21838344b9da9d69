import { expect, test } from 'vitest';
import { requestOf } from '../policy/support.ts';
import { virtualEngine } from './support.ts';

const PROXY = '10.0.0.1';

/** An engine on a loop that idles between requests, with a route that has proved quick. */
function warmed(written) {
  const { clock, engine } = virtualEngine(written);
  const transport = {
    start: (exchange, { priority, deadlineAt }) => Object.assign(exchange, { priority, deadlineAt }),
    refuse: (exchange, _terms, { reason }) => (exchange.reason = reason),
    progress: (exchange) => (exchange.slow ? 'working' : 'success'),
    watch: (exchange, permit) => (exchange.finish = () => permit.finish('success')),
  };
  function send(headers, exchange = {}) {
    clock.advance(1);
    const permit = engine.requests.admit(requestOf('/', headers, PROXY), exchange, transport);
    return Object.assign(exchange, { passed: permit === undefined });
  }
  const sendMany = (count, headers) => Array.from({ length: count }, () => send(headers));
  sendMany(20);
  return { clock, engine, send, sendMany };
}

const shareOf = (sent) => sent.filter(({ passed }) => passed).length / sent.length;

test.each([
  ['no policy', {}],
  ['trusted proxies', { trustedProxies: [PROXY] }],
  ['a rate limit', { limits: [{ allow: '1000000/s' }] }],
  ['outbound hosts', { outbound: [{ host: 'a.internal' }] }],
])('with %s, a quick route mostly goes without permits, and every request is counted', (_, policy) => {
  const { engine, sendMany } = warmed(policy);
  expect(shareOf(sendMany(980))).toBeGreaterThan(0.98);
  expect(engine.snapshot().traffic).toMatchObject([{ offered: 1000, admitted: 1000, completed: 1000 }]);
});

test.each([
  ['a CPU target', { targets: { cpu: '500m' } }],
  ['maxConcurrency', { routes: [{ match: '/', maxConcurrency: 5 }] }],
  ['whenBusy: degrade', { routes: [{ match: '/', whenBusy: 'degrade' }] }],
])('under %s, every request takes a permit', (_, policy) => {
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

test('a request that outlasts its turn takes a slot, and its route goes back to permits', () => {
  const { clock, engine, send } = warmed({});
  const slow = send({}, { slow: true });
  expect(slow.passed).toBe(true);
  clock.advance(5);
  expect(engine.snapshot().inFlight).toBe(1);
  expect(send().passed).toBe(false);
  slow.finish();
  expect(engine.snapshot()).toMatchObject({ inFlight: 0, traffic: [{ offered: 22, completed: 22 }] });
});

test('a request that passed and outlasts its turn takes a slot in its own class', () => {
  const { clock, engine, send } = warmed({ routes: [{ match: '/', priority: 'low' }] });
  const slow = send({}, { slow: true });
  expect(slow.passed).toBe(true);
  clock.advance(5);
  expect(engine.snapshot().inFlight).toBe(1);
  slow.finish();
  expect(engine.snapshot()).toMatchObject({ inFlight: 0, traffic: [{ priority: 'low', offered: 21, completed: 21 }] });
});
