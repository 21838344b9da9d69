// Who the clients are, and which of them are believed.
import { parseRanges, type Ipaddr } from '../addresses.ts';
import type { Field, Fields } from '../fields.ts';
import { quote } from '../wording.ts';
import { headerNameSchema } from './match.ts';

export function trustedProxiesSchema(f: Fields, ipaddr: () => Ipaddr): Field<string[]> {
  const ranges = f.scalar('An address, a CIDR range, loopback, private or unix.', (value) =>
    wordsOf(value).flatMap((word) => parseRanges(word, ipaddr())),
  );
  const list = f.list('Peers whose X-Forwarded-For, priority and deadline headers count.', ranges);
  return f.convert(list, (items) => items.flat());
}

export function callerSchema(f: Fields): Field<{ header?: string }> {
  return f.section("What tells callers apart. Default: the client's address.", {
    header: f.optional(headerNameSchema(f, 'A header that names the caller, such as an API key.')),
  });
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

function parseOrigin(text: string): string {
  if (text === '*') return text;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && url.pathname.length <= 1 && !text.includes('*')) return `${url.protocol}//${url.host}`;
  throw new RangeError(`${quote(text)} is not an origin. Write it like https://app.example.com, or "*" for all.`);
}
