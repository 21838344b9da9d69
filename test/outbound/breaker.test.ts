import { expect, test } from 'vitest';
import { rankOf } from '../../src/base/priority.ts';
import { Breaker } from '../../src/outbound/breaker.ts';

const [CRITICAL, NORMAL, LOW] = ['critical', 'normal', 'low'].map(rankOf);
const settings = { openAtShare: 0.5, retryAfterMs: 1000, minCalls: 10 };

function call(breaker, failed, now, rank = NORMAL) {
  const pass = breaker.admit(rank, now);
  if (pass) breaker.record(pass, failed, now);
  return pass > 0;
}

function opened() {
  const breaker = new Breaker(settings);
  for (let count = 0; count < 10; count++) expect(call(breaker, true, 0)).toBe(true);
  expect(breaker.state(0)).toBe('open');
  return breaker;
}

test('it refuses while open, then closes after two good probes, sent one at a time', () => {
  const breaker = opened();
  expect([breaker.admit(NORMAL, 999), breaker.waitMs(NORMAL, 999)]).toEqual([0, 1]);
  for (const state of ['half-open', 'closed']) {
    const probe = breaker.admit(NORMAL, 1000);
    expect(breaker.admit(NORMAL, 1000)).toBe(0);
    breaker.record(probe, false, 1000);
    expect(breaker.state(1000)).toBe(state);
  }
  call(breaker, true, 1001);
  expect([breaker.state(1001), breaker.opens]).toEqual(['closed', 1]);
});

test('a failed probe opens it for another whole period', () => {
  const breaker = opened();
  call(breaker, true, 1500);
  expect([call(breaker, false, 2499), call(breaker, false, 2500)]).toEqual([false, true]);
});

test('probes of a class that the host sheds do not keep it open for a class that it serves', () => {
  const breaker = opened();
  expect(call(breaker, false, 999, CRITICAL)).toBe(false);
  expect(call(breaker, true, 1000, LOW)).toBe(true);
  const sent = [LOW, CRITICAL, LOW, CRITICAL].map((rank) => call(breaker, rank === LOW, 1001, rank));
  expect([sent, breaker.closed]).toEqual([[false, true, false, true], true]);
});

test('a host that is down gets one probe a period from each class at most', () => {
  const breaker = opened();
  const sent = [LOW, LOW, CRITICAL, NORMAL, CRITICAL].map((rank) => call(breaker, true, 1000, rank));
  expect(sent).toEqual([true, false, true, false, false]);
});

test('a probe that hangs or is abandoned does not block the next', () => {
  const breaker = opened();
  breaker.forget(breaker.admit(NORMAL, 1000));
  expect(breaker.admit(NORMAL, 1000)).toBeGreaterThan(0);
  expect(breaker.admit(NORMAL, 1999)).toBe(0);
  expect(breaker.admit(NORMAL, 2000)).toBeGreaterThan(0);
});

test('calls from before it opened are not taken for probes', () => {
  const breaker = new Breaker(settings);
  const stragglers = [breaker.admit(NORMAL, 0), breaker.admit(NORMAL, 0), breaker.admit(NORMAL, 0)];
  for (let count = 0; count < 10; count++) call(breaker, true, 0);
  for (const pass of stragglers) breaker.record(pass, false, 10);
  expect(breaker.state(10)).toBe('open');
  expect(breaker.honours(stragglers[0])).toBe(false);
});

test.each([0.1, 10, 5000])('at %d calls a second, a third failing is borne and an outage is not', (perSecond) => {
  const breaker = new Breaker(settings);
  const stepMs = 1000 / perSecond;
  let now = 0;
  for (let count = 0; count < Math.max(100, 20 * perSecond); count++) call(breaker, count % 3 === 2, (now += stepMs));
  expect(breaker.opens).toBe(0);
  const outageAt = now;
  while (breaker.closed) call(breaker, true, (now += stepMs));
  expect(now - outageAt).toBeLessThanOrEqual(Math.max(2000, 10 * stepMs));
});

test('a hundred calls lost at once from heavy traffic do not open it', () => {
  const breaker = new Breaker(settings);
  for (let now = 0; now < 5000; now++) call(breaker, false, now);
  for (let count = 0; count < 100; count++) call(breaker, true, 5000);
  expect(breaker.closed).toBe(true);
});

test.each([0.01, 1])('a threshold of %d is met exactly', (openAtShare) => {
  const breaker = new Breaker({ ...settings, openAtShare, minCalls: 100 });
  for (let count = 0; count < 100; count++) {
    expect(breaker.closed).toBe(true);
    call(breaker, count >= 100 * (1 - openAtShare), 0);
  }
  expect(breaker.closed).toBe(false);
});
