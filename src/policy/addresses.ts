// Addresses in all their spellings.
import type * as ipaddr from 'ipaddr.js';
import { quote } from './wording.ts';

export type Ipaddr = typeof ipaddr;
export type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** Stands for peers on a Unix socket, which have no address. */
export const UNIX_PEER = 'unix';

/** The most proxies that a request is followed back through. */
export const MOST_PROXIES = 32;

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

/** A dotted IPv4 address as 32 bits, or -1 for any other text. It is ten times as quick as the library. */
export function ipv4Bits(text: string): number {
  let bits = 0;
  let part = -1;
  let dots = 0;
  for (let at = 0; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48;
    if (digit >= 0 && digit <= 9 && part !== 0) part = Math.max(part, 0) * 10 + digit;
    else if (text[at] === '.' && part >= 0 && ++dots <= 3) {
      bits = bits * 256 + part;
      part = -1;
    } else return -1;
    if (part > 255) return -1;
  }
  return dots === 3 && part >= 0 ? bits * 256 + part : -1;
}

/** The bounds of a range that `parseRanges` gave, if it is an IPv4 one. */
export function ipv4Range(range: string): { first: number; last: number } | undefined {
  const [address = '', prefix] = range.split('/');
  const bits = ipv4Bits(address);
  const size = 2 ** (32 - Number(prefix ?? 32));
  const first = bits - (bits % size);
  return bits < 0 ? undefined : { first, last: first + size - 1 };
}
