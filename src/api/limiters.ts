// Gives rate limits the real clock, Redis and the cluster.
import type { Reporter } from '../base/reporter.ts';
import { ClusterLedger } from '../cluster/ledger.ts';
import { noteServing, ownLink, type PrimaryLink, serveWorkers, sharingLink } from '../cluster/worker.ts';
import { loadIpaddr } from '../config/libraries.ts';
import { Quotas } from '../engine/quotas/quotas.ts';
import { foregroundClock } from '../platform/clock.ts';
import type { RedisSettings } from '../policy/policy.ts';
import type { Ledger } from '../rate/ledger.ts';
import type { Limiter, LimiterSettings } from '../rate/limiter.ts';
import { SharedLimiter } from '../rate/shared-limiter.ts';
import { holdRedis, redisHealth } from '../redis/holds.ts';
import { limitersInCode } from './limiter-tallies.ts';

let cluster: Ledger | undefined;

/** It starts nothing until `update` is given a policy with limits. */
export function createQuotas(reporter: Reporter): Quotas {
  return new Quotas({
    clock: foregroundClock,
    random: Math.random,
    ipaddr: loadIpaddr,
    reporter,
    redisHealth,
    limitersInCode,
    holdRedis: (settings) => holdRedis(settings, reporter),
    clusterLedger() {
      const link = sharingLink(reporter);
      return link && ledgerOver(link, reporter);
    },
  });
}

export interface OpenLimiter {
  readonly limiter: Limiter;
  close(): void;
}

/** A limit that holds across every instance with `redis`, and without it across workers, be they processes or threads. */
export function openLimiter(
  settings: LimiterSettings,
  redis: RedisSettings | undefined,
  reporter: Reporter,
): OpenLimiter {
  const hold = redis && holdRedis(redis, reporter);
  const limiter = new SharedLimiter(settings, hold?.ledger ?? workersLedger(reporter), foregroundClock, Math.random);
  return { limiter, close: () => hold?.release() };
}

/** A primary uses it too, since its workers may start later. */
function workersLedger(reporter: Reporter): Ledger {
  // The primary often runs the same code as its workers, and can then serve them with no agent started.
  serveWorkers(reporter);
  noteServing();
  return ledgerOver(ownLink(reporter), reporter);
}

function ledgerOver(link: PrimaryLink, reporter: Reporter): Ledger {
  return (cluster ??= new ClusterLedger(link, reporter));
}
