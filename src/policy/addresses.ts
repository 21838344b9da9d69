// Addresses in all their spellings.
import type * as ipaddr from 'ipaddr.js';
import { quote } from './wording.ts';

export type Ipaddr = typeof ipaddr;
export type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** Stands for peers on a Unix socket, which have no address. */
export const UNIX_PEER = 'unix';

const NAMED_RANGES = new Map([
  ['loopback', ['127.0.0.0/8', '::1/128']],
  ['localhost', ['127.0.0.0/8', '::1/128']],
  ['private', ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7']],
  [UNIX_PEER, [UNIX_PEER]],
]);
const IPV4_BITS_IN_IPV6 = 96;

/** An entry of `trustedProxies` as CIDR ranges. */
export function parseRanges(text: string, library: Ipaddr): string[] {
  const named = NAMED_RANGES.get(text.toLowerCase());
  if (named) return named;
  const [, host = '', bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  // Short and octal forms such as 10.1 and 010.0.0.1 are too easily misread to be trusted.
  if (library.IPv4.isValidFourPartDecimal(host) || library.IPv6.isValid(host)) {
    const address = library.process(host);
    const most = address.kind() === 'ipv4' ? 32 : 128;
    const mapped = most === 32 && host.includes(':');
    const prefix = bits === undefined ? most : Number(bits) - (mapped ? IPV4_BITS_IN_IPV6 : 0);
    if (prefix >= 0 && prefix <= most) return [`${address.toString()}/${prefix}`];
  }
  throw new RangeError(`${quote(text)} is not an address or range. Write it like 10.0.0.0/8, loopback or private.`);
}

/** Reads an address as sockets and proxies write it: with a port, brackets or a zone, or mapped into IPv6. */
export function parseAddress(text: string, library: Ipaddr): Address | undefined {
  const host = (/^\[(.+)\](?::\d+)?$|^([^:]+):\d+$/.exec(text)?.findLast(Boolean) ?? text).replace(/%.*/, '');
  return library.isValid(host) ? library.process(host) : undefined;
}

/** One key for an IPv4 address, or for an IPv6 /56, which is what one subscriber commonly holds. */
export function addressKey(address: Address): string {
  if (!('parts' in address)) return address.toString();
  const [a = 0, b = 0, c = 0, d = 0] = address.parts;
  if (a === 0 && b === 0 && c === 0 && d === 0) return address.toString();
  // NAT64 puts the whole IPv4 internet into one /96.
  if (address.range() === 'rfc6052') return address.toByteArray().slice(12).join('.');
  return [a.toString(16), b.toString(16), c.toString(16), (d & 0xff00).toString(16), ':/56'].join(':');
}
