import type { Ipaddr } from './addresses.ts';
import { DEFAULT_POLICY, MODES } from './defaults.ts';
import type { Field, Fields } from './fields.ts';
import type { Policy } from './policy.ts';
import { adminSchema } from './sections/admin.ts';
import {
  callerSchema,
  clientAddressSchema,
  corsOriginsSchema,
  trustedCallersSchema,
  trustedProxiesSchema,
} from './sections/clients.ts';
import { connectionsSchema } from './sections/connections.ts';
import { followSchema } from './sections/follow.ts';
import { limitsSchema } from './sections/limits.ts';
import { outboundSchema } from './sections/outbound.ts';
import { redisSchema } from './sections/redis.ts';
import { refusalsSchema } from './sections/refusals.ts';
import { routesSchema } from './sections/routes.ts';
import { targetsSchema } from './sections/targets.ts';

/** Building a section costs far more than checking one, so only the keys that `isUsed` are described in full. */
export function policySchema(
  f: Fields,
  ipaddr: () => Ipaddr,
  isUsed: (key: string) => boolean = () => true,
): Field<Policy> {
  const unused = f.optional(f.text(''));
  const part = <Value>(
    key: string,
    describe: (f: Fields, ipaddr: () => Ipaddr) => Field<Value>,
  ): Field<Value | undefined> => (isUsed(key) ? f.optional(describe(f, ipaddr)) : (unused as Field<undefined>));

  const written = f.section('A Spillway policy.', {
    mode: part('mode', () => f.choice('shadow decides and counts, but refuses nothing. Default: enforce.', MODES)),
    controller: part('controller', () => f.choice('What moves the concurrency limits.', ['aimd', 'pid'])),
    targets: part('targets', targetsSchema),
    queue: part('queue', queueSchema),
    trustedProxies: part('trustedProxies', trustedProxiesSchema),
    trustedCallers: part('trustedCallers', trustedCallersSchema),
    clientAddress: part('clientAddress', clientAddressSchema),
    caller: part('caller', callerSchema),
    corsOrigins: part('corsOrigins', corsOriginsSchema),
    refusals: part('refusals', refusalsSchema),
    routes: part('routes', routesSchema),
    limits: part('limits', limitsSchema),
    redis: part('redis', redisSchema),
    follow: part('follow', followSchema),
    connections: part('connections', connectionsSchema),
    outbound: part('outbound', outboundSchema),
    admin: part('admin', adminSchema),
    log: part('log', logSchema),
    $schema: part('$schema', () => f.text('Where editors find the JSON Schema.')),
  });

  return f.convert(written, ({ trustedProxies = [], ...parts }, report) => {
    delete parts.$schema;
    // A key that was left out is missing from `parts`, not undefined.
    const proxies = Array.isArray(trustedProxies) ? { trustedProxies } : { proxyHops: trustedProxies.hops };
    const policy = { ...DEFAULT_POLICY, ...parts, ...proxies } as Policy;
    if (policy.clientAddress && !policy.proxyHops && policy.trustedProxies.length === 0) {
      report('It needs "trustedProxies", since any client can send that header.', ['clientAddress']);
    }
    for (const path of policy.redis ? [] : usersOfRedis(policy)) report('It needs "redis" in the policy.', path);
    return policy;
  });
}

function queueSchema(f: Fields): Field<Policy['queue']> {
  const queue = f.section('Bounds on waiting.', {
    maxLength: f.optional(f.count('Waiting requests per gate. Default: 10000.', 1, 1_000_000)),
    maxWait: f.optional(f.duration('The longest wait in a burst. Default: 5s.')),
  });
  const defaults = DEFAULT_POLICY.queue;
  return f.convert(queue, ({ maxLength = defaults.maxLength, maxWait = defaults.maxWaitMs }) => ({
    maxLength,
    maxWaitMs: maxWait,
  }));
}

function logSchema(f: Fields): Field<Policy['log']> {
  const log = f.section("The agent's own lines.", {
    format: f.optional(f.choice('Default: text.', ['text', 'json'])),
    level: f.optional(f.choice('Default: info.', ['info', 'warn', 'silent'])),
  });
  const defaults = DEFAULT_POLICY.log;
  return f.convert(log, ({ format = defaults.format, level = defaults.level }) => ({ format, level }));
}

function* usersOfRedis(policy: Policy): Generator<PropertyKey[]> {
  if (policy.follow) yield ['follow'];
  for (const section of ['limits', 'outbound'] as const) {
    for (const [index, rule] of policy[section].entries()) {
      if ('shared' in rule && rule.shared) yield [section, index, 'shared'];
    }
  }
}
