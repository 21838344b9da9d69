import type { Field, Fields } from '../fields.ts';

export interface RedisSettings {
  readonly url: string;
  /** More seed nodes of a Cluster, or more Sentinels. Credentials and TLS come from `url`. */
  readonly otherUrls?: readonly string[] | undefined;
  readonly cluster?: boolean | undefined;
  /** The addresses are those of Sentinels, which watch a master of this name. */
  readonly sentinel?:
    | { readonly name: string; readonly username?: string | undefined; readonly password?: string | undefined }
    | undefined;
  /** Credentials that would need escaping in `url`. */
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly tls?: RedisTls | undefined;
  /** Starts every key. Default `spillway`. */
  readonly prefix?: string | undefined;
  /** The longest that a decision waits for Redis. Default 250. */
  readonly timeoutMs?: number | undefined;
  /** How many processes share the limits. Default: as many as Redis last saw. */
  readonly instances?: number | undefined;
}

export interface RedisTls {
  /** Paths of PEM files. */
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** The name to expect in the server's certificate. */
  readonly servername?: string | undefined;
  /** False accepts any certificate. */
  readonly rejectUnauthorized?: boolean | undefined;
}

export type RedisInput =
  | string
  | {
      url: string | readonly string[];
      cluster?: boolean;
      sentinel?: string | { name: string; username?: string; password?: string };
      username?: string;
      password?: string;
      tls?: RedisTls;
      prefix?: string;
      timeout?: string;
      instances?: number;
    };

const LONGEST_TIMEOUT_MS = 60_000;

export function redisSchema(f: Fields): Field<RedisSettings> {
  const url = f.scalar('A redis:// or rediss:// URL.', parseRedisUrl, { type: 'string' });
  const secret = (description: string): Field<string | undefined> => f.optional(f.scalar(description, String));
  const master = f.text('The name of the master that the Sentinels watch.');
  const section = f.section('The Redis behind shared limits and pushed policies.', {
    url: f.either(url, f.list('Seed nodes of a Cluster, or Sentinels. Credentials come from the first.', url, 100)),
    cluster: f.optional(f.flag('The URLs are nodes of a Redis Cluster.')),
    sentinel: f.optional(
      f.either(
        f.convert(master, (name) => ({ name })),
        f.section('The URLs are Sentinels.', {
          name: master,
          username: secret('The user on the Sentinels.'),
          password: secret('The password of the Sentinels.'),
        }),
      ),
    ),
    username: secret('In place of the user in the URL.'),
    password: secret('In place of the password in the URL.'),
    tls: f.optional(
      f.section('Connects with TLS, as rediss:// does.', {
        ca: f.optional(f.text('A PEM file of the authorities to trust.')),
        cert: f.optional(f.text("A PEM file with this client's certificate.")),
        key: f.optional(f.text("A PEM file with this client's key.")),
        servername: f.optional(f.text("The name to expect in the server's certificate.")),
        rejectUnauthorized: f.optional(f.flag('false accepts any certificate, so the server is not verified.')),
      }),
    ),
    prefix: f.optional(f.text('Starts every key. Default: spillway.')),
    timeout: f.optional(f.duration('The longest that a decision waits for Redis. Default: 250ms.')),
    instances: f.optional(f.count('How many processes share the limits. Default: as many as Redis last saw.')),
  });
  return f.either(
    f.convert(url, (text) => ({ url: text })),
    f.convert(section, ({ url: urls, timeout, ...rest }, report) => {
      const [first = '', ...others] = [urls].flat();
      if (first === '') report('It is empty.', ['url']);
      if (others.length > 0 && !rest.cluster && !rest.sentinel)
        report('Several URLs need "cluster" or "sentinel".', ['url']);
      if (rest.cluster && rest.sentinel) report('Redis is either a Cluster or behind Sentinels.', ['sentinel']);
      if (timeout !== undefined && (timeout < 1 || timeout > LONGEST_TIMEOUT_MS))
        report('It must be from 1ms to 1min.', ['timeout']);
      return { ...rest, url: first, otherUrls: others.length > 0 ? others : undefined, timeoutMs: timeout };
    }),
  );
}

export function parseRedisUrl(value: unknown): string {
  const text = String(value).trim();
  // The value may hold a password, so it is never shown.
  if (!/^rediss?:\/\/[^/]/i.test(text) || !URL.canParse(text)) {
    throw new RangeError('It is not a Redis URL. Write it like redis://host:6379, or rediss:// for TLS.');
  }
  const { pathname, username, password } = new URL(text);
  if (!/^\/?\d*$/.test(pathname)) throw new RangeError('What follows the port must be a database number, as in /0.');
  try {
    decodeURIComponent(username + password);
  } catch {
    throw new RangeError('Its credentials have a stray %. Write that as %25, or give "password" by itself.');
  }
  return text;
}
