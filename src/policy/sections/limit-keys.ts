// Who shares one of a limit's quotas.
import type { Field, Fields } from '../fields.ts';
import type { ValueSource } from '../request-values.ts';
import { cookieNameSchema } from './clients.ts';
import { headerNameSchema } from './match.ts';

export type KeyPart = 'route' | 'ip' | 'caller' | ValueSource;

type PartInput = 'route' | 'ip' | 'caller' | { header: string } | { cookie: string } | { query: string };
export type KeyInput = 'all' | PartInput | readonly PartInput[];

const MOST_PARTS = 8;

/** `all` has no parts. */
export function keySchema(f: Fields): Field<KeyPart[]> {
  const value = f.section('One quota for each value. A request without it falls back to its address.', {
    header: f.optional(headerNameSchema(f, 'A header.')),
    cookie: f.optional(cookieNameSchema(f, 'A cookie.')),
    query: f.optional(f.text('A query parameter.')),
  });
  const part = f.either(
    f.choice('Who shares one quota. Default: all.', ['all', 'route', 'ip', 'caller']),
    f.convert(value, (source) => {
      if (Object.keys(source).length === 1) return source;
      throw new RangeError('Give one of header, cookie and query. For several together, write a list.');
    }),
  );
  return f.convert(f.oneOrList('One quota for each combination of these.', part, MOST_PARTS), (parts) =>
    parts.filter((each) => each !== 'all'),
  );
}
