import type { ConnectionOptions } from 'node:tls';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { library } from '../platform/library.ts';
import type { RedisSettings } from '../policy/policy.ts';

export type RedisClient = Redis | Cluster;

const SILENCE_MS = 2000;

/** A server that says nothing for this long is given up, which is how a Sentinel's new master is found. */
export function silenceMsOf({ timeoutMs = 0 }: RedisSettings): number {
  return Math.max(SILENCE_MS, 2 * timeoutMs);
}

/** A client that connects once and never retries: ioredis's retry timers would hold the process open. */
export function createClient(settings: RedisSettings, onDemoted: (error: Error) => void): RedisClient {
  const ioredis = library<typeof import('ioredis')>('ioredis');
  const url = new URL(settings.url);
  const { sentinel } = settings;
  const nodes = [settings.url, ...(settings.otherUrls ?? [])].map((text) => addressOf(text, sentinel ? 26379 : 6379));
  const tls = url.protocol === 'rediss:' || settings.tls ? tlsOptions(settings, nodes[0]!.host) : undefined;
  const options = {
    username: settings.username ?? decodeURIComponent(url.username),
    password: settings.password ?? decodeURIComponent(url.password),
    db: Number(url.pathname.slice(1)),
    tls,
    // Every server and proxy speaks RESP2, and nothing here needs more.
    protocol: 2,
    maintNotifications: 'disabled',
    disableClientInfo: true,
    // See silence.ts.
    connectTimeout: 0,
    disconnectTimeout: 0,
  } satisfies RedisOptions;

  if (settings.cluster) {
    return new ioredis.Cluster(nodes, {
      redisOptions: options,
      clusterRetryStrategy: null,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      // Certificates name hosts, so the names must reach the sockets unresolved.
      dnsLookup: (hostname, done) => done(null, hostname),
    });
  }
  // A master that became a replica keeps its connections, and refuses their writes.
  const demoted = (error: Error): boolean => {
    if (!error.message.includes('READONLY')) return false;
    onDemoted(new Error('it is a read-only replica'));
    return true;
  };
  const single = { ...options, retryStrategy: null, reconnectOnError: demoted };
  if (!sentinel) return new ioredis.Redis({ ...single, ...nodes[0] });
  return new ioredis.Redis({
    ...single,
    sentinels: nodes,
    name: sentinel.name,
    sentinelUsername: sentinel.username,
    sentinelPassword: sentinel.password,
    sentinelRetryStrategy: () => null,
    sentinelCommandTimeout: silenceMsOf(settings),
    enableTLSForSentinelMode: tls !== undefined,
    sentinelTLS: tls,
  });
}

/** What every key of the agent's starts with. */
export function keyPrefixOf(settings: RedisSettings): string {
  return `${settings.prefix ?? 'spillway'}:v1:`;
}

/** Where Redis is, for a log line: no credentials. */
export function describeRedis(settings: RedisSettings): string {
  return new URL(settings.url).host;
}

function addressOf(text: string, defaultPort: number): { host: string; port: number } {
  const { hostname, port } = new URL(text);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || defaultPort) };
}

function tlsOptions({ tls = {}, cluster, sentinel }: RedisSettings, host: string): ConnectionOptions {
  const { readFileSync } = process.getBuiltinModule('node:fs');
  const read = (path: string | undefined): Buffer | undefined => (path === undefined ? undefined : readFileSync(path));
  // Node sends no server name unless told to, and hosted servers route by it.
  const named = !cluster && !sentinel && process.getBuiltinModule('node:net').isIP(host) === 0;
  return {
    ca: read(tls.ca),
    cert: read(tls.cert),
    key: read(tls.key),
    ...(tls.rejectUnauthorized !== undefined && { rejectUnauthorized: tls.rejectUnauthorized }),
    servername: tls.servername ?? (named ? host : undefined),
  };
}
