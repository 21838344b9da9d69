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
  const lines = [];
  const reporter = {
    log: (level, event, line) => lines.push(line),
    fault: (stage, error) => lines.push(error.message),
  };
  const quotas = new Quotas({
    clock,
    reporter,
    random: seededRandom(1),
    ipaddr: () => ipaddr,
    clusterLedger: () => ledger,
  });
  let router;
  function update(next) {
    const { policy } = loadPolicy(Array.isArray(next) ? { limits: next } : next);
    router = new Router(policy, new RouteNames());
    quotas.update(policy, new Identity(policy, () => ipaddr));
  }
  function claim(line = '/', headers, address, app) {
    const request = requestOf(line, headers, address);
    return quotas.claim(request, router.resolve(request), app);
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
  return { clock, quotas, lines, update, claim, send, passes, tally: (index = 0) => quotas.snapshot().limits[index] };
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

  test.each(['failures', 'successes'])('count: %s reserves on arrival, and keeps only those', async (count) => {
    const { claim, send, passes } = open([{ allow: '5/h', per: 'ip', count, blockFor: '1d' }], { inCluster });
    const counted = count === 'failures';
    for (let sent = 0; sent < 20; sent++) (await send()).answered(!counted);
    const together = Array.from({ length: 60 }, () => claim());
    await Promise.all(together.map(({ wait }) => wait));
    const admitted = together.filter((each) => !each.commit());
    expect(admitted).toHaveLength(5);
    admitted.forEach((each, index) => each.answered(index < 3 ? counted : !counted));
    admitted[4].answered(!counted);
    expect(await passes(9)).toBe(2);
    expect((await send()).refusal.retryAfterMs).toBe(86_400_000);
  });

  test("a slow answer does not give back a later window's token", async () => {
    const { clock, send, passes } = open([{ allow: '2/s', algorithm: 'fixed-window', count: 'failures' }], {
      inCluster,
    });
    const slow = await send();
    clock.advance(1000);
    expect(await passes(2)).toBe(2);
    slow.answered(false);
    expect(await passes(2)).toBe(0);
  });

  test('a lock-out begins although the request was refused at a look', async () => {
    const { clock, passes } = open([{ allow: '9/s' }, { allow: '2/s', per: 'ip', blockFor: '1h' }], { inCluster });
    expect(await passes(3)).toBe(2);
    clock.advance(3_599_999);
    expect(await passes(1)).toBe(0);
    clock.advance(1);
    expect(await passes(1)).toBe(1);
  });

  test('the app names callers and gives their quotas, which last through a reload', async () => {
    const overrides = [{ keys: 'staff', allow: '4/h' }];
    const limits = [{ name: 'api', allow: '2/h', per: 'caller', overrides }];
    const { passes, update, lines } = open(limits, { inCluster });
    const as = (name, api, times = 20) => passes(times, '/', {}, undefined, { caller: `@${name}`, quotas: { api } });
    expect([await as('ann'), await as('bob'), await as('staff', '9/h')]).toEqual([2, 2, 4]);
    expect([await as('cy', '9/h', 5), await as('di', 'unlimited'), await as('ed', 'gold')]).toEqual([5, 20, 2]);
    for (let count = 10; count < 20; count++) expect(await as('flo', `${count}/h`)).toBe(count);
    update(limits);
    expect([await as('ann'), await as('cy', '9 per hour')]).toEqual([0, 4]);
    expect(lines[0]).toMatch(/"gold" is not a rate/);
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

test('cookies, query parameters and combinations are keys, and each falls back to the address', async () => {
  const { passes } = open([{ allow: '1/h', per: [{ cookie: 'sid' }, { query: 'tenant' }] }]);
  const requests = [
    [1, '/?tenant=bc', 'sid=a'],
    [0, '/other?x=1&%74enant=b%63&tenant=bc#y', 'x=1; sid="a"'],
    [1, '/?tenant=c', 'sid=ab'],
    [1, '/?tenant=bc', ''],
    [1, '/?tenant=bc', '', '203.0.113.2'],
    [1, '/', 'sid=a'],
    [0, '/?tenant=random&tenant=bc', 'sid=a'],
  ];
  for (const [passed, url, cookie, address] of requests)
    expect([url, await passes(1, url, { cookie }, address)]).toEqual([url, passed]);
});

test('an override names any part of a combination', async () => {
  const overrides = [{ keys: ['pro', 'POST /users/:name'], allow: '3/h' }];
  const { passes } = open([{ match: '/users/:name', allow: '1/h', per: [{ header: 'x-key' }, 'route'], overrides }]);
  expect(await passes(9, '/users/ann', { 'x-key': 'pro' })).toBe(3);
  expect(await passes(9, '/users/ann', { 'x-key': 'free' })).toBe(1);
  expect(await passes(9, 'POST /users/ann', { 'x-key': 'free' })).toBe(3);
});

test.each([
  [1, { limits: [{ match: '/users/:name', allow: '1/h', per: 'route' }] }],
  [1, { limits: [{ match: '/**/{name}', allow: '1/h', per: 'route' }] }],
  [1, { routes: [{ match: '/users/:name/**' }], limits: [{ allow: '1/h', per: 'route' }] }],
  [32 + 1, { limits: [{ match: '/users/*', allow: '1/h', per: 'route' }] }],
])('per: route makes %d of a named parameter under %j', async (quotas, policy) => {
  const { passes } = open(policy);
  const names = ['42', ...[...'ghjklmn'].flatMap((first) => [...'aeiouy'].map((second) => first + second))];
  let passed = 0;
  for (const name of names) passed += await passes(1, `/users/${name}`);
  expect(passed).toBe(quotas);
});

test('several matches share one quota, and only the exact spelling of an exception goes free', async () => {
  const match = ['POST /login', '/auth/**', { path: '/**', header: { 'x-auth': '*' } }];
  const { passes, send, tally } = open([{ match, except: ['/auth/assets/**', 'GET /**/*.css'], allow: '4/h' }]);
  expect(await passes(1, 'POST /login', { 'x-auth': '1' })).toBe(1);
  expect(tally()).toMatchObject({ name: 'POST /login and others', allowed: 1 });
  expect(await passes(9, '/auth/token')).toBe(3);
  const refused = async (line) => (await send(line)).refusal !== undefined;
  for (const line of ['/auth/assets/a.js', '/auth/a/b.css', '/login']) expect(await refused(line)).toBe(false);
  for (const line of [
    'POST /login',
    '/auth/assets/../token',
    '/auth/ASSETS/a',
    'POST /auth/b.css',
    '/auth/token;.css',
    '/auth/token?.css',
  ]) {
    expect([line, await refused(line)]).toEqual([line, true]);
  }
});

test('of many limits, the headers tell of the tightest few', async () => {
  const { send } = open(Array.from({ length: 300 }, (_, index) => ({ name: `l${index}`, allow: `${300 - index}/s` })));
  expect((await send()).headers[3]).toBe('"l299";q=1;w=1, "l298";q=2;w=1, "l297";q=3;w=1, "l296";q=4;w=1');
});

test.each([
  ['10.1.2.3', {}, /"api" counts all clients of 10.1.2.3 as one.*"trustedProxies: \[private\]"/],
  ['::1', { trustedProxies: 'private' }, /"trustedProxies: \[loopback\]"/],
  ['10.1.2.3', { trustedProxies: 'private' }, undefined],
  ['10.1.2.3', { caller: { header: 'x-key' } }, undefined],
  ['203.0.113.2', {}, undefined],
])('a proxy at %s under %j is named once if it is not trusted', async (peer, policy, notice) => {
  const { passes, lines, quotas } = open({ ...policy, limits: [{ name: 'api', allow: '9/h', per: 'caller' }] });
  await passes(3, '/', { 'x-forwarded-for': '10.9.9.9', 'x-key': 'ann' }, peer);
  expect(lines).toEqual(notice ? [expect.stringMatching(notice)] : []);
  expect(quotas.snapshot().unlistedProxy).toBe(lines[0]);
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
  [{ limits: [{ allow: '5/s', match: [] }] }, /match: It is empty/],
  [{ limits: [{ allow: '5/s', match: ['/a', 'login'] }] }, /match\[1\]: "login" needs a path/],
  [{ limits: [{ allow: '5/s', per: ['ip', 'user'] }] }, /per\[1\]: "user"/],
  [{ limits: [{ allow: '5/s', per: { header: 'a', query: 'b' } }] }, /write a list/],
  [{ limits: [{ allow: '5/s', per: { cookie: 'sid=secret' } }] }, /^(?![^]*secret)[^]*name of the cookie alone/],
  [{ limits: [{ allow: '5/s', count: 'failure' }] }, /Did you mean "failures"/],
  [{ limits: [{ allow: '5/s', blockFor: 900 }] }, /has no unit/],
  [{ limits: [{ allow: '5/d', timeZone: 'UTC' }] }, /needs the calendar-window algorithm/],
  [{ limits: [{ allow: '5/30d', algorithm: 'calendar-window' }] }, /one day, week, month or year/],
  [{ limits: [{ allow: '5/d', algorithm: 'calendar-window', timeZone: 'Paris' }] }, /not a time zone/],
  [{ redis: { url: ['redis://a', 'redis://b'] } }, /need "cluster" or "sentinel"/],
  [{ redis: { url: 'redis://a', cluster: true, sentinel: 'main' } }, /either a Cluster or behind Sentinels/],
  [{ redis: 'redis://:secret@a/zero' }, /^(?![^]*secret)[^]*database number/],
  [{ redis: 'redis://:100%secret@a' }, /^(?![^]*secret)[^]*stray %/],
])('%j is refused with its cause', (policy, cause) => {
  expect(() => loadPolicy(policy)).toThrow(cause);
});
