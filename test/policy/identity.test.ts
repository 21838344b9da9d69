import fc from 'fast-check';
import ipaddr from 'ipaddr.js';
import { describe, expect, test, vi } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';
import { ipv4Bits } from '../../src/policy/addresses.ts';
import { Identity } from '../../src/policy/identity.ts';
import { valueAt } from '../../src/policy/request-values.ts';
import { requestOf } from './support.ts';

const PROXY = '10.0.0.1';
const identityOf = (policy) => new Identity(loadPolicy(policy).policy, () => ipaddr);
const proxied = () => identityOf({ trustedProxies: ['10.0.0.0/8', 'fd00::/8'], caller: { header: 'x-api-key' } });
const from = (peer, headers) => requestOf('/', headers, peer);
const forwarded = (chain, peer = PROXY) => proxied().address(from(peer, { 'x-forwarded-for': chain }));

describe('addresses', () => {
  test('what a client puts left of its own entry changes nothing', () => {
    const claims = ['1.1.1.1', '10.0.0.2', 'junk', '', '1.1.1.1,'.repeat(2000)];
    expect(new Set(claims.map((claim) => forwarded(`${claim}, 198.51.100.7`)))).toEqual(new Set(['198.51.100.7']));
  });

  test.each([
    ['198.51.100.7, 10.1.1.1, fd00::2', '198.51.100.7'],
    [['1.1.1.1', '198.51.100.7'], '198.51.100.7'],
    ['10.2.2.2', '10.2.2.2'],
    ['1.1.1.1, unknown', PROXY],
    ['', PROXY],
    [',', PROXY],
  ])('a trusted chain of %j', (chain, address) => expect(forwarded(chain)).toBe(address));

  test('a proxy is trusted in any spelling, and only within its range', () => {
    const peers = [
      '::ffff:10.0.0.1',
      '::FFFF:a00:1',
      'fd00::1%eth0',
      '10.255.255.255',
      '11.0.0.0',
      '9.255.255.255',
      'fe00::',
    ];
    expect(peers.filter((peer) => forwarded('1.1.1.1', peer) === '1.1.1.1')).toEqual(peers.slice(0, 4));
  });

  test.each([
    '::ffff:1.2.3.4',
    '::FFFF:102:304',
    '1.2.3.4:5678',
    '[::ffff:1.2.3.4]:80',
    '0x01020304',
    '64:ff9b::1.2.3.4',
  ])('%s is 1.2.3.4', (spelling) => expect(forwarded(spelling)).toBe('1.2.3.4'));

  test('an IPv6 /56 is one caller', () => {
    const same = ['2001:db8:0:100::1', '2001:DB8:0000:01FF:a:b:c:d', '[2001:db8:0:1ab::]:443'];
    expect(same.map((address) => forwarded(address))).toEqual(Array(3).fill('2001:db8:0:100::/56'));
    expect(forwarded('2001:db8:0:200::1')).toBe('2001:db8:0:200::/56');
  });

  test('IPv4 needs no library', () => {
    const load = vi.fn();
    expect(new Identity(loadPolicy({}).policy, load).caller(from('::ffff:1.2.3.4'))).toBe('1.2.3.4');
    expect(load).not.toHaveBeenCalled();
  });

  test('a Unix socket is trusted only when listed, and a closed TCP socket never', () => {
    const request = (destroyed) => ({ headers: { 'x-forwarded-for': '1.1.1.1' }, socket: { destroyed } });
    const unix = identityOf({ trustedProxies: 'unix' });
    expect([unix.address(request(false)), unix.address(request(true))]).toEqual(['1.1.1.1', 'unknown']);
    expect(proxied().address(request(false))).toBe('unknown');
  });

  test('the quick IPv4 reader agrees with the library', () => {
    const part = fc.constantFrom('0', '00', '01', '9', '10', '255', '256', '', '1e1', '-1', '4294967297');
    fc.assert(
      fc.property(
        fc.oneof(
          fc.ipV4(),
          fc.array(part, { minLength: 3, maxLength: 5 }).map((parts) => parts.join('.')),
        ),
        (text) => {
          const valid = ipaddr.IPv4.isValidFourPartDecimal(text);
          expect(ipv4Bits(text)).toBe(valid ? Buffer.from(ipaddr.parse(text).toByteArray()).readUInt32BE() : -1);
        },
      ),
      { seed: 1, numRuns: 3000 },
    );
  });
});

describe('proxies with no fixed addresses', () => {
  const behind = (policy, headers, peer = '35.191.0.1') => identityOf(policy).address(from(peer, headers));

  test.each([
    [1, '1.1.1.1, 198.51.100.7', '198.51.100.7'],
    [2, '198.51.100.7,34.1.1.1', '198.51.100.7'],
    [2, '1.1.1.1, junk,198.51.100.7,34.1.1.1', '198.51.100.7'],
    [2, '2001:db8:0:1ab::1, 10.0.0.1', '2001:db8:0:100::/56'],
    [2, '198.51.100.7', '198.51.100.7'],
    [1, undefined, '35.191.0.1'],
  ])('%d hops in %j', (hops, chain, address) => {
    expect(behind({ trustedProxies: { hops } }, { 'x-forwarded-for': chain })).toBe(address);
  });

  test('a header names the client only from a trusted proxy, and X-Forwarded-For stands in for it', () => {
    const policy = { trustedProxies: '10.0.0.0/8', clientAddress: { header: 'CF-Connecting-IP' } };
    const sent = (client) => ({ 'cf-connecting-ip': client, 'x-forwarded-for': '2.2.2.2' });
    expect(behind(policy, sent('198.51.100.7'), PROXY)).toBe('198.51.100.7');
    expect(behind(policy, sent('1.1.1.1, 10.5.5.5'), PROXY)).toBe('10.5.5.5');
    expect(behind(policy, sent('junk'), PROXY)).toBe('2.2.2.2');
    expect(behind(policy, sent('198.51.100.7'), '3.3.3.3')).toBe('3.3.3.3');
    expect(behind({ ...policy, trustedProxies: { hops: 1 } }, sent('198.51.100.7'))).toBe('198.51.100.7');
    expect(() => identityOf({ clientAddress: policy.clientAddress })).toThrow(/needs "trustedProxies"/);
  });
});

describe('sessions', () => {
  const identity = identityOf({ caller: { header: 'x-api-key', cookie: 'sid' } });
  const session = (cookie, others) => identity.caller(from('1.2.3.4', { cookie, ...others }));

  test.each([
    'sid=ann',
    'a=1; sid=ann; b=2',
    'xsid=1;sidx=2; a=sid=3;sid = ann ',
    'sid="ann"',
    'sid=%61nn',
    'sid=ann; sid=bob',
    ['a=1', 'sid=ann'],
  ])('%j is one session', (cookie) => expect(session(cookie)).toBe('ann'));

  test.each([undefined, '', 'sid=', 'sid', 'SID=ann', 'a=sid'])('%j falls back to the address', (cookie) => {
    expect(session(cookie)).toBe('1.2.3.4');
  });

  test('the header comes first, and a cookie cannot pose as an address', () => {
    expect(session('sid=ann', { 'x-api-key': 'bob' })).toBe('bob');
    expect(session('sid=1.2.3.4')).not.toBe('1.2.3.4');
  });

  test('the cookie reader agrees with splitting the header', () => {
    const unit = fc.constantFrom('sid', 'sid=', 'x', '=', ';', '; ', ' ', 'ann');
    const split = (text) => text.split(';').flatMap((pair) => /^ *sid *=(.*)$/.exec(pair)?.[1].trim() ?? [])[0];
    fc.assert(
      fc.property(fc.string({ unit }), (cookie) => {
        expect(valueAt({ cookie: 'sid' }, from(PROXY, { cookie }))).toBe(split(cookie) || undefined);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });
});

describe('callers', () => {
  const caller = (key, peer = '1.2.3.4') => proxied().caller(from(peer, { 'x-api-key': key }));

  test('a key is one caller from anywhere, and no key falls back to the address', () => {
    expect(caller('ann', '1.1.1.1')).toBe(caller('ann', '2.2.2.2'));
    expect([caller(undefined, '1.1.1.1'), caller('', '2.2.2.2')]).toEqual(['1.1.1.1', '2.2.2.2']);
  });

  test('no key can pose as an address, or as another key', () => {
    const keys = ['1.2.3.4', '=1.2.3.4', 'fe80:0:0:0::/56', 'unknown'].map((key) => caller(key));
    expect(new Set([...keys, caller(undefined), caller(undefined, 'fe80::1'), caller(undefined, 'junk')]).size).toBe(7);
  });

  test('long keys become short, and stay distinct', () => {
    const keys = Array.from({ length: 200 }, (_, at) => caller(`${'a'.repeat(at)}b${'a'.repeat(4000 - at)}`));
    expect(new Set(keys).size).toBe(200);
    expect(Math.max(...keys.map((key) => key.length))).toBeLessThan(128);
  });
});

describe('priority and deadlines', () => {
  const NOW = 1_800_000_000_000;
  const queued = (identity, stamp, now = NOW, peer = PROXY) =>
    identity.queuedUpstreamMs(from(peer, { 'x-request-start': stamp }), () => now);

  test('an untrusted peer gains nothing', () => {
    const headers = { 'x-forwarded-for': PROXY, 'spillway-priority': 'critical', 'grpc-timeout': '1m' };
    for (const identity of [proxied(), identityOf({})]) {
      const request = from('1.2.3.4', headers);
      const claims = [identity.address(request), identity.priority(request), identity.budgetMs(request)];
      expect(claims).toEqual(['1.2.3.4', undefined, Infinity]);
      expect([NOW, NOW - 900].map((stamp) => queued(identity, `${stamp}`, NOW, '1.2.3.4'))).toEqual([0, 0]);
    }
  });

  const CLAIMS = { 'spillway-priority': 'critical', 'grpc-timeout': '1m' };
  const believed = (identity, peer, headers) => {
    const request = from(peer, { ...CLAIMS, ...headers });
    expect(identity.budgetMs(request) === 1).toBe(identity.priority(request) === 'critical');
    return identity.priority(request) === 'critical';
  };

  test.each([
    { 'x-forwarded-for': '1.2.3.4' },
    { 'x-forwarded-for': '10.0.0.2' },
    { 'x-forwarded-for': '' },
    { forwarded: 'for=1.2.3.4' },
    { 'x-real-ip': '1.2.3.4' },
    { via: '1.1 edge' },
  ])('what a trusted proxy passes on, with %j, gains nothing', (headers) => {
    expect(believed(proxied(), PROXY, headers)).toBe(false);
  });

  test.each([
    ['a listed service', '192.168.0.5', undefined, true],
    ['a listed service on IPv6', 'fd01::5', undefined, true],
    ['a listed gateway that names its client', '192.168.0.5', '1.2.3.4', true],
    ['a listed service behind a trusted proxy', PROXY, '1.2.3.4, 192.168.0.5', true],
    ['a client that poses as one behind a trusted proxy', PROXY, '192.168.0.5, 1.2.3.4', false],
    ['a client that poses as one', '1.2.3.4', '192.168.0.5', false],
    ['a proxy that is not listed', PROXY, undefined, false],
  ])('with trustedCallers, %s', (_, peer, chain, expected) => {
    const identity = identityOf({ trustedProxies: '10.0.0.0/8', trustedCallers: '192.168.0.0/24, fd01::/16' });
    expect(believed(identity, peer, { 'x-forwarded-for': chain })).toBe(expected);
  });

  test('a count of hops believes no caller but those listed, and an address header marks a request as forwarded', () => {
    expect(believed(identityOf({ trustedProxies: { hops: 1 } }), PROXY)).toBe(false);
    const listed = identityOf({ trustedProxies: { hops: 1 }, trustedCallers: '192.168.0.5' });
    const chains = ['1.2.3.4, 192.168.0.5', '192.168.0.5, 1.2.3.4'];
    expect(chains.map((chain) => believed(listed, PROXY, { 'x-forwarded-for': chain }))).toEqual([true, false]);
    const named = identityOf({ trustedProxies: PROXY, clientAddress: { header: 'cf-connecting-ip' } });
    expect(believed(named, PROXY, { 'cf-connecting-ip': '1.2.3.4' })).toBe(false);
  });

  test('trustedCallers needs no trustedProxies, gives no say in addresses, and may be empty', () => {
    const identity = identityOf({ trustedCallers: PROXY });
    expect(believed(identity, PROXY)).toBe(true);
    expect(identity.address(from(PROXY, { 'x-forwarded-for': '1.2.3.4' }))).toBe(PROXY);
    expect(believed(identityOf({ trustedProxies: PROXY, trustedCallers: [] }), PROXY)).toBe(false);
  });

  test.each([
    [' High', 'high'],
    ['exempt', 'critical'],
    ['urgent', undefined],
  ])('a trusted priority of %j', (value, priority) => {
    expect(proxied().priority(from(PROXY, { 'spillway-priority': value }))).toBe(priority);
  });

  test.each([
    [{ 'x-envoy-expected-rq-timeout-ms': '250' }, 250],
    [{ 'x-envoy-expected-rq-timeout-ms': '0' }, Infinity],
    [{ 'x-envoy-expected-rq-timeout-ms': '-5' }, Infinity],
    [{ 'x-envoy-expected-rq-timeout-ms': '250', 'grpc-timeout': '100m' }, 100],
    [{ 'grpc-timeout': '2M' }, 120_000],
    [{ 'grpc-timeout': '5000u' }, 5],
    [{ 'grpc-timeout': '5s' }, Infinity],
    [{ 'x-request-start': 't=1000000000.000' }, Infinity],
  ])('%j leaves %d ms', (headers, ms) => expect(proxied().budgetMs(from(PROXY, headers))).toBe(ms));

  test.each([
    ['nginx', (ms) => `t=${(ms / 1000).toFixed(3)}`],
    ['Heroku', (ms) => `${ms}`],
    ['Apache', (ms) => `t=${ms}000 D=12`],
  ])("%s's X-Request-Start counts queueing, whatever the skew", (_, stampOf) => {
    for (const behindMs of [0, 3000, 3_600_000]) {
      const identity = proxied();
      const delays = [0, 0, 400, 0].map((delayMs) => queued(identity, stampOf(NOW - behindMs - delayMs)));
      expect(delays.map(Math.round)).toEqual([0, 0, 400, 0]);
    }
    expect(queued(proxied(), stampOf(NOW + 3000))).toBe(0);
  });

  test('a clock that steps takes at most half of the wait, and for at most a minute', () => {
    const identity = proxied();
    queued(identity, `${NOW}`);
    const after = (ms) => queued(identity, `${NOW + ms - 600_000}`, NOW + ms);
    expect([1000, 30_000, 60_000].map(after)).toEqual([2500, 2500, 0]);
  });
});

test('no header makes it throw, or gives a number that is not one', () => {
  const identity = proxied();
  const unit = fc.constantFrom(...'0129.:,[]%f=tmS -', 'ffff', '::', PROXY, '1800000000');
  const value = fc.oneof(fc.string({ unit }), fc.string({ unit: 'binary' }), fc.array(fc.string({ unit })));
  const names = ['x-forwarded-for', 'x-api-key', 'spillway-priority', 'grpc-timeout', 'x-request-start'];
  const headers = fc.dictionary(fc.constantFrom(...names, 'x-envoy-expected-rq-timeout-ms'), value);
  fc.assert(
    fc.property(fc.oneof(fc.constant(PROXY), fc.string({ unit })), headers, (peer, sent) => {
      const request = from(peer, sent);
      identity.priority(request);
      const numbers = [identity.budgetMs(request), identity.queuedUpstreamMs(request, () => 1.8e12)];
      return identity.address(request) !== '' && identity.caller(request) !== '' && numbers.every((n) => n >= 0);
    }),
    { seed: 1, numRuns: 5000 },
  );
});
