import ipaddr from 'ipaddr.js';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { Quotas } from '../../src/engine/quotas/quotas.ts';
import { Identity } from '../../src/policy/identity.ts';
import { RouteNames } from '../../src/policy/route-names.ts';
import { Router } from '../../src/policy/router.ts';
import { requestOf } from '../policy/support.ts';
import { primaryLedger } from '../rate/ledgers.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function open(written, { inCluster = false } = {}) {
  const clock = new VirtualClock();
  const ledger = inCluster ? primaryLedger(clock) : undefined;
  const quotas = new Quotas({ clock, random: seededRandom(1), ipaddr: () => ipaddr, clusterLedger: () => ledger });
  let router;
  function update(next) {
    const { policy } = loadPolicy(Array.isArray(next) ? { limits: next } : next);
    router = new Router(policy, new RouteNames());
    quotas.update(policy, new Identity(policy, () => ipaddr));
  }
  function claim(line = '/', headers, address) {
    const request = requestOf(line, headers, address);
    return quotas.claim(request, router.resolve(request));
  }
  async function send(...request) {
    const made = claim(...request);
    await made.wait;
    made.commit();
    return made;
  }
  async function passes(times, ...request) {
    let passed = 0;
    for (let sent = 0; sent < times; sent++) if ((await send(...request)).refusal === undefined) passed++;
    return passed;
  }
  update(written);
  return { clock, quotas, update, claim, send, passes, tally: (index = 0) => quotas.snapshot().limits[index] };
}

describe.each([
  ['one process', false],
  ['a cluster', true],
])('in %s', (_, inCluster) => {
  test('a request that one limit refuses spends no other', async () => {
    const { passes } = open([{ allow: '10/h' }, { match: 'POST /login', allow: '2/h', per: 'ip' }], { inCluster });
    expect(await passes(30, 'POST /login')).toBe(2);
    expect(await passes(30, '/')).toBe(8);
  });

  test('a request that overload refuses spends nothing', async () => {
    const { claim, passes } = open([{ allow: '3/h' }, { allow: '4/h', per: 'ip' }], { inCluster });
    for (let shed = 0; shed < 10; shed++) {
      const made = claim();
      await made.wait;
      expect(made.refusal).toBeUndefined();
      made.release();
    }
    expect(await passes(10)).toBe(3);
  });

  test('counts survive a reload, and carry over to a changed quota', async () => {
    const { passes, update, tally } = open([{ name: 'api', allow: '5/h' }], { inCluster });
    expect(await passes(3)).toBe(3);
    update([
      { match: '/other', allow: '1/s' },
      { name: 'api', allow: '5/h' },
    ]);
    expect(await passes(5)).toBe(2);
    update([{ name: 'api', allow: '8/h', algorithm: 'fixed-window' }]);
    expect(await passes(5)).toBe(3);
    expect(tally()).toMatchObject({ name: 'api', allowed: 8, refused: 5, shadowRefused: 0, keys: 1 });
  });

  test('a limit in shadow counts, and neither refuses, delays nor shows itself', async () => {
    const { claim, passes, send, tally } = open([{ allow: '2/s', algorithm: 'leaky-bucket', shadow: true }], {
      inCluster,
    });
    expect(claim().wait).toBeUndefined();
    expect(await passes(5)).toBe(5);
    expect((await send()).headers).toEqual([]);
    await expect.poll(tally).toMatchObject({ allowed: 2, refused: 0, shadowRefused: 4 });
  });
});

test('requests that queued together spend all of their limits or none', () => {
  const { claim, tally } = open([{ allow: '10/h' }, { name: 'ip', allow: '2/h', per: 'ip' }]);
  const queued = Array.from({ length: 5 }, () => claim());
  expect(queued.map((each) => each.commit()?.limit)).toEqual([undefined, undefined, 'ip', 'ip', 'ip']);
  expect(tally(0).allowed).toBe(2);
});

test('once a limit refuses, it does so on arrival, ahead of any queue', async () => {
  const { claim, passes } = open([{ allow: '2/h', per: 'ip' }]);
  expect(await passes(3)).toBe(2);
  expect(await passes(1, '/', {}, '203.0.113.2')).toBe(1);
  expect(claim().refusal?.reason).toBe('rate-limit');
});

test('a refusal gives the longest retry time of the limits that are spent', async () => {
  const { send } = open([
    { name: 'second', allow: '1/s' },
    { name: 'hour', allow: '1/h' },
    { name: 'roomy', allow: '9/min' },
  ]);
  expect((await send()).headers).toEqual([
    'RateLimit',
    '"second";r=0;t=1, "hour";r=0;t=3600, "roomy";r=8;t=7',
    'RateLimit-Policy',
    '"second";q=1;w=1, "hour";q=1;w=3600, "roomy";q=9;w=60',
  ]);
  const { refusal, headers } = await send();
  expect(refusal).toEqual({ reason: 'rate-limit', retryAfterMs: 3_600_000, limit: 'hour' });
  expect(headers[1]).toBe('"second";r=0;t=1, "hour";r=0;t=3600');
});

test('any name makes a valid header, and a limit can keep quiet', async () => {
  const { send } = open([
    { name: 'a "b" \\ é\r\n\ud800c', allow: '3/250ms' },
    { allow: '3/s', headers: false },
  ]);
  expect((await send()).headers[3]).toBe('"a \\"b\\" \\\\ %C3%A9%0D%0A%EF%BF%BDc";q=3');
});

test('each scope has its own keys', async () => {
  const passesOf = async (per) => {
    const { passes } = open({ caller: { header: 'x-user' }, limits: [{ allow: '1/h', per }] });
    const requests = [
      ['/a', { 'x-user': 'ann', 'x-key': '1' }, '203.0.113.1'],
      ['/b', { 'x-user': 'ann', 'x-key': '1' }, '203.0.113.1'],
      ['/a', { 'x-user': 'ann', 'x-key': '1' }, '203.0.113.2'],
      ['/a', { 'x-user': 'bob', 'x-key': '1' }, '203.0.113.1'],
      ['/a', { 'x-user': 'ann', 'x-key': '2' }, '203.0.113.1'],
    ];
    let pattern = '';
    for (const request of requests) pattern += await passes(1, ...request);
    return pattern;
  };
  const scopes = ['all', 'route', 'ip', 'caller', { header: 'x-key' }];
  expect(await Promise.all(scopes.map(passesOf))).toEqual(['10000', '11000', '10100', '10010', '10001']);
});

test('routes draw on one quota at their own costs, in any spelling', async () => {
  const { passes } = open([{ allow: '25/h', cost: [{ match: 'POST /export', cost: 10 }] }]);
  expect(await passes(1, 'POST /export')).toBe(1);
  expect(await passes(3, 'POST /EXPORT/')).toBe(1);
  expect(await passes(9, '/')).toBe(5);
});

test('overrides give keys and addresses another quota, or none', async () => {
  const longKey = 'k'.repeat(300);
  const overrides = [
    { addresses: ['10.0.0.0/8', '2001:db8::1'], allow: 'unlimited' },
    { keys: ['pro', longKey, '203.0.113.9'], allow: '6/h' },
  ];
  const { passes, send } = open([{ name: 'api', allow: '2/h', per: { header: 'x-key' }, overrides }]);
  expect((await send('/', { 'x-key': 'pro' })).headers[3]).toBe('"api";q=6;w=3600');
  expect(await passes(9, '/', { 'x-key': 'pro' })).toBe(5);
  expect(await passes(9, '/', { 'x-key': longKey })).toBe(6);
  expect(await passes(9, '/', { 'x-key': 'free' })).toBe(2);
  expect(await passes(9, '/', {}, '203.0.113.9')).toBe(2);
  expect(await passes(9, '/', { 'x-key': '10.1.1.1' })).toBe(2);
  expect(await passes(9, '/', { 'x-key': 'pro' }, '::ffff:10.1.1.1')).toBe(9);
  expect(await passes(9, '/', {}, '2001:db8::1')).toBe(9);
  expect(await passes(9, '/', {}, '2001:db9::1')).toBe(2);
});

test('a leaky bucket releases at an even pace, and bounds both the wait and the waiters', async () => {
  const limits = [{ allow: '10/s', algorithm: 'leaky-bucket', maxWait: '300ms', per: 'ip' }];
  const { clock, claim } = open({ limits, queue: { maxLength: 4 } });
  const releasedAt = [];
  const claims = Array.from({ length: 5 }, () => claim());
  for (const { wait } of claims) wait?.then(() => releasedAt.push(clock.time));
  expect(claims.map(({ refusal }) => refusal?.retryAfterMs)).toEqual([undefined, undefined, undefined, undefined, 100]);
  const others = Array.from({ length: 3 }, () => claim('/', {}, '203.0.113.2'));
  expect(others.map(({ refusal }) => refusal?.reason)).toEqual([undefined, undefined, 'queue-full']);
  while (clock.pending > 0) await clock.advance(50);
  expect(releasedAt).toEqual([100, 200, 300]);
});

test('a waiter whose client leaves gives up its timer and its place', () => {
  const { clock, claim } = open({ limits: [{ allow: '10/s', algorithm: 'leaky-bucket' }], queue: { maxLength: 1 } });
  claim().commit();
  claim().release();
  expect(clock.pending).toBe(0);
  expect(claim().refusal).toBeUndefined();
});

test('shadow mode reports the refusal, and changes nothing that a client sees', () => {
  const { claim, clock, tally } = open({ mode: 'shadow', limits: [{ allow: '2/s', algorithm: 'leaky-bucket' }] });
  const claims = [claim(), claim(), claim()];
  expect(claims.map(({ refusal }) => refusal?.reason)).toEqual([undefined, undefined, 'rate-limit']);
  expect(claims.flatMap(({ headers }) => headers)).toEqual([]);
  expect(clock.pending).toBe(0);
  expect(tally()).toMatchObject({ allowed: 2, refused: 0, shadowRefused: 1 });
});

test.each([
  [{ limits: [{ allow: '5/s', algorithm: 'fixed-window', burst: 2 }] }, /needs the token-bucket algorithm/],
  [{ limits: [{ allow: '5/s', cost: 6 }] }, /cost of 6 could never pass/],
  [{ limits: [{ allow: '5/s', whenDown: 'open' }] }, /needs "shared: true"/],
  [{ limits: [{ allow: '5/s', overrides: [{ allow: '9/s' }] }] }, /needs "keys" or "addresses"/],
  [{ limits: [{ allow: '5/s', per: 'ip', overrides: [{ keys: 'a', allow: '9/s' }] }] }, /name callers by "addresses"/],
  [{ redis: { url: ['redis://a', 'redis://b'] } }, /need "cluster" or "sentinel"/],
  [{ redis: { url: 'redis://a', cluster: true, sentinel: 'main' } }, /either a Cluster or behind Sentinels/],
  [{ redis: 'redis://:secret@a/zero' }, /^(?![^]*secret)[^]*database number/],
  [{ redis: 'redis://:100%secret@a' }, /^(?![^]*secret)[^]*stray %/],
])('%j is refused with its cause', (policy, cause) => {
  expect(() => loadPolicy(policy)).toThrow(cause);
});
