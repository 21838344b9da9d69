import { expect, test } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';

const rulesOf = (...outbound) => loadPolicy({ outbound }).policy.outbound;

test.each([
  ['Pay.Internal', 'pay.internal'],
  ['pay.internal.:80', 'pay.internal:80'],
  ['pay.internal:443', 'pay.internal:443'],
  ['https://pay.internal/', 'pay.internal:443'],
  ['HTTP://pay.internal:8080', 'pay.internal:8080'],
  ['[0::1]:81', '[::1]:81'],
])('the host %s is %s', (host, resolved) => {
  expect(rulesOf({ host })[0].host).toBe(resolved);
});

test.each([
  [[{ host: '*.internal' }], 'no path or wildcard'],
  [[{ host: 'pay.internal/v1' }], 'no path or wildcard'],
  [[{ host: 'pay:99999' }], 'is not one host'],
  [[{ host: 'https://me:secret@pay' }], /^(?!.*secret).*no user name or password/s],
  [[{ host: 'pay' }, { host: 'PAY' }], 'listed twice'],
  [[{ host: 'pay', burst: 5 }], '"burst" needs a rate'],
  [[{ host: 'pay', allow: '1/s', shared: true }], 'needs "redis"'],
])('%j is refused', (rules, message) => {
  expect(() => rulesOf(...rules)).toThrow(message);
});

test('a host’s breaker is cautious unless it is asked for', () => {
  const shares = [undefined, true, {}, false].map(
    (breaker) => rulesOf({ host: 'pay', breaker })[0].breaker?.openAtShare,
  );
  expect(shares).toEqual([0.9, 0.5, 0.5, undefined]);
});
