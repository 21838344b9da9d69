import type { EventLoop } from '../loop/event-loop.ts';
import type { Random } from '../base/random.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Ipaddr } from '../policy/addresses.ts';
import type { Signals } from './process-limiter.ts';
import type { Quotas } from './quotas/quotas.ts';
import type { Scope } from './transport.ts';

/** What the engine needs of the world. */
export interface Host {
  readonly loop: EventLoop;
  readonly signals: Signals;
  readonly reporter: Reporter;
  readonly random: Random;
  /** Whoever owns the engine updates it, since its first update connects to Redis. */
  readonly quotas?: Quotas;
  readonly loadIpaddr: () => Ipaddr;
  captureScope(): Scope;
  /** Called at each tick at which requests need no async context for the engine's sake. */
  notTracing?(): void;
}
