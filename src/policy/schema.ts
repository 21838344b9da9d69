import { parseRanges, type Ipaddr } from './addresses.ts';
import { DEFAULT_FOLLOW, DEFAULT_POLICY, MODES } from './defaults.ts';
import type { Field, Fields } from './fields.ts';
import type { Policy } from './policy.ts';
import { adminSchema } from './sections/admin.ts';
import { connectionsSchema } from './sections/connections.ts';
import { limitsSchema } from './sections/limits.ts';
import { headerNameSchema } from './sections/match.ts';
import { outboundSchema } from './sections/outbound.ts';
import { redisSchema } from './sections/redis.ts';
import { routesSchema } from './sections/routes.ts';
import { targetsSchema } from './sections/targets.ts';
import { quote } from './wording.ts';

export function policySchema(f: Fields, ipaddr: () => Ipaddr): Field<Policy> {
  const proxies = f.scalar('An address, a CIDR range, loopback or private.', (value) =>
    wordsOf(value).flatMap((word) => parseRanges(word, ipaddr())),
  );
  const origins = f.scalar('An origin, such as https://app.example.com, or *.', (value) =>
    wordsOf(value).map(parseOrigin),
  );
  const written = f.section('A Spillway policy.', {
    mode: f.optional(f.choice('shadow decides and counts, but refuses nothing. Default: enforce.', MODES)),
    controller: f.optional(f.choice('What moves the concurrency limits.', ['aimd', 'pid'])),
    targets: f.optional(targetsSchema(f)),
    queue: f.optional(
      f.section('Bounds on waiting.', {
        maxLength: f.optional(f.count('Waiting requests per gate. Default: 10000.', 1, 1_000_000)),
        maxWait: f.optional(f.duration('The longest wait in a burst. Default: 5s.')),
      }),
    ),
    trustedProxies: f.optional(f.list('Peers whose X-Forwarded-For, priority and deadline headers count.', proxies)),
    caller: f.optional(
      f.section("What tells callers apart. Default: the client's address.", {
        header: f.optional(headerNameSchema(f, 'A header that names the caller, such as an API key.')),
      }),
    ),
    corsOrigins: f.optional(f.list('Origins whose pages may read a refusal.', origins)),
    routes: f.optional(routesSchema(f)),
    limits: f.optional(limitsSchema(f, ipaddr)),
    redis: f.optional(redisSchema(f)),
    follow: f.optional(
      f.scalar('The name under which "spillway push" publishes this policy, or false to take no pushes.', parseFollow, {
        type: ['string', 'boolean'],
      }),
    ),
    connections: f.optional(connectionsSchema(f)),
    outbound: f.optional(outboundSchema(f)),
    admin: f.optional(adminSchema(f)),
    log: f.optional(
      f.section("The agent's own lines.", {
        format: f.optional(f.choice('Default: text.', ['text', 'json'])),
        level: f.optional(f.choice('Default: info.', ['info', 'warn', 'silent'])),
      }),
    ),
    $schema: f.optional(f.text('Where editors find the JSON Schema.')),
  });

  return f.convert(written, ({ queue, trustedProxies, corsOrigins, log, ...rest }, report) => {
    delete rest.$schema;
    const policy = {
      ...DEFAULT_POLICY,
      ...rest,
      queue: {
        maxLength: queue?.maxLength ?? DEFAULT_POLICY.queue.maxLength,
        maxWaitMs: queue?.maxWait ?? DEFAULT_POLICY.queue.maxWaitMs,
      },
      trustedProxies: trustedProxies?.flat() ?? [],
      corsOrigins: corsOrigins?.flat() ?? [],
      log: { ...DEFAULT_POLICY.log, ...log },
    } as Policy;
    for (const path of policy.redis ? [] : usersOfRedis(policy)) report('It needs "redis" in the policy.', path);
    return policy;
  });
}

function* usersOfRedis(policy: Policy): Generator<PropertyKey[]> {
  if (policy.follow) yield ['follow'];
  for (const section of ['limits', 'outbound'] as const) {
    for (const [index, rule] of policy[section].entries()) {
      if ('shared' in rule && rule.shared) yield [section, index, 'shared'];
    }
  }
}

/** One variable often holds a whole list. */
function wordsOf(value: unknown): string[] {
  return String(value).match(/[^\s,]+/g) ?? [];
}

function parseOrigin(text: string): string {
  if (text === '*') return text;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && url.pathname.length <= 1 && !text.includes('*')) return `${url.protocol}//${url.host}`;
  throw new RangeError(`${quote(text)} is not an origin. Write it like https://app.example.com, or "*" for all.`);
}

function parseFollow(value: unknown): string | false {
  if (/^(false|no|off)$/i.test(String(value))) return false;
  return /^(true|yes|on)$/i.test(String(value)) ? DEFAULT_FOLLOW : parseFollowName(value);
}

export function parseFollowName(value: unknown): string {
  const name = String(value).trim();
  if (/^[\w.:/-]{1,100}$/.test(name)) return name;
  throw new RangeError(`${quote(value)} is not a name for the service's policy. Write it like checkout-api.`);
}
