import type { Field, Fields } from '../fields.ts';

export interface RedisSettings {
  readonly url: string;
}

export type RedisInput = string | { url: string };

export function redisSchema(f: Fields): Field<RedisSettings> {
  const url = f.scalar('A redis:// or rediss:// URL.', parseRedisUrl, { type: 'string' });
  return f.either(
    f.convert(url, (text) => ({ url: text })),
    f.section('The Redis behind shared limits and pushed policies.', { url }),
  );
}

function parseRedisUrl(value: unknown): string {
  const url = String(value).trim();
  if (/^rediss?:\/\//i.test(url) && URL.canParse(url)) return url;
  // The value may hold a password, so it is not shown.
  throw new RangeError('It is not a Redis URL. Write it like redis://host:6379, or rediss:// for TLS.');
}
