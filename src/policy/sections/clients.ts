// Who the clients are, and which of them are believed.
import { MOST_PROXIES, parseRanges, type Ipaddr } from '../addresses.ts';
import type { Field, Fields } from '../fields.ts';
import type { ValueSource } from '../request-values.ts';
import { quote } from '../wording.ts';
import { headerNameSchema } from './match.ts';

export function trustedProxiesSchema(f: Fields, ipaddr: () => Ipaddr): Field<string[] | { hops: number }> {
  const hops = f.section('For proxies that have no fixed addresses. The service must be reachable only through them.', {
    hops: f.count('The client is this many entries from the end of X-Forwarded-For.', 1, MOST_PROXIES),
  });
  return f.either(hops, rangesSchema(f, ipaddr, 'Peers whose X-Forwarded-For counts.'));
}

export function trustedCallersSchema(f: Fields, ipaddr: () => Ipaddr): Field<string[]> {
  const description =
    'Services whose priority and deadline headers count. Default: trustedProxies, except in what they forward.';
  return rangesSchema(f, ipaddr, description);
}

function rangesSchema(f: Fields, ipaddr: () => Ipaddr, description: string): Field<string[]> {
  const ranges = f.scalar('An address, a CIDR range, loopback, private or unix.', (value) =>
    wordsOf(value).flatMap((word) => parseRanges(word, ipaddr())),
  );
  return f.convert(f.list(description, ranges), (items) => items.flat());
}

export function clientAddressSchema(f: Fields): Field<{ header: string }> {
  return f.section("Where trusted proxies put the client's address. Default: X-Forwarded-For.", {
    header: headerNameSchema(f, 'A header that holds one address, such as cf-connecting-ip.'),
  });
}

export function callerSchema(f: Fields): Field<ValueSource> {
  return f.section("What tells callers apart. Default: the client's address.", {
    header: f.optional(headerNameSchema(f, 'A header that names the caller, such as an API key.')),
    cookie: f.optional(cookieNameSchema(f, "A cookie that names the caller's session, where there is no such header.")),
  });
}

export function cookieNameSchema(f: Fields, description: string): Field<string> {
  return f.scalar(description, parseCookieName, { type: 'string', examples: ['session'] });
}

export function corsOriginsSchema(f: Fields): Field<string[]> {
  const origins = f.scalar('An origin, such as https://app.example.com, or *.', (value) =>
    wordsOf(value).map(parseOrigin),
  );
  return f.convert(f.list('Origins whose pages may read a refusal.', origins), (items) => items.flat());
}

/** One variable often holds a whole list. */
export function wordsOf(value: unknown): string[] {
  return String(value).match(/[^\s,]+/g) ?? [];
}

function parseCookieName(value: unknown): string {
  const name = String(value).trim();
  if (/^[!-~]+$/.test(name) && !/[=;,"]/.test(name)) return name;
  // What stands here by mistake is often "name=secret", so it is not shown.
  throw new RangeError('Give the name of the cookie alone, as in connect.sid.');
}

function parseOrigin(text: string): string {
  if (text === '*') return text;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && url.pathname.length <= 1 && !text.includes('*')) return `${url.protocol}//${url.host}`;
  throw new RangeError(`${quote(text)} is not an origin. Write it like https://app.example.com, or "*" for all.`);
}
