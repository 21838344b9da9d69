import { expect, test } from 'vitest';
import { Hosts } from '../../src/outbound/hosts.ts';

const hosts = new Hosts();
for (const host of ['pay.test:8080', 'pay.test', 'tls.test:443', '[::1]:81']) hosts.add(host, host);

test.each([
  ['http://pay.test:8080', 'pay.test:8080'],
  ['http://PAY.test.:8080', 'pay.test:8080'],
  ['https://pay.test', 'pay.test'],
  ['https://tls.test', 'tls.test:443'],
  ['http://[0:0::1]:81', '[::1]:81'],
  ['http://tls.test', undefined],
  ['http://sub.pay.test', undefined],
  ['http://pay.test.other.test', undefined],
  ['undefined', undefined],
])('%s is %s', (origin, entry) => {
  expect(hosts.findOrigin(origin)).toBe(entry);
});

test('node:http’s spellings are found too', () => {
  expect([hosts.find('::1', 81), hosts.find('Pay.Test', 8080)]).toEqual(['[::1]:81', 'pay.test:8080']);
});
