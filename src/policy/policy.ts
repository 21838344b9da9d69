// A policy after validation: defaults filled in, units resolved. Plain data, so it can be compared as JSON.
import type { Rate } from '../base/rate.ts';
import type { ValueSource } from './request-values.ts';
import type { AdminInput, AdminSettings } from './sections/admin.ts';
import type { ConnectionSettings, ConnectionsInput } from './sections/connections.ts';
import type { LimitInput, LimitRule } from './sections/limits.ts';
import type { Match } from './sections/match.ts';
import type { OutboundInput, OutboundRule } from './sections/outbound.ts';
import type { RedisInput, RedisSettings } from './sections/redis.ts';
import type { RefusalInput, RefusalTemplates } from './sections/refusals.ts';
import type { RouteInput, RouteRule, WhenBusy } from './sections/routes.ts';
import type { Targets, TargetsInput } from './sections/targets.ts';

export type { AdminSettings, ConnectionSettings, LimitRule, Match, OutboundRule, RedisSettings };
export type { Rate, RouteRule, Targets, WhenBusy };

export type Mode = 'enforce' | 'shadow' | 'off';

export interface Policy {
  readonly mode: Mode;
  readonly controller: 'aimd' | 'pid';
  readonly targets: Targets;
  readonly queue: QueueSettings;
  /** Addresses and CIDR ranges. */
  readonly trustedProxies: readonly string[];
  /** The same, of those whose priority and deadline headers count. */
  readonly trustedCallers?: readonly string[];
  /** In place of a list: how many proxies every request has come through. */
  readonly proxyHops?: number;
  readonly clientAddress?: { readonly header: string };
  readonly caller: ValueSource;
  /** Origins whose pages may read a refusal, as browsers send them, or `*`. */
  readonly corsOrigins: readonly string[];
  readonly refusals?: RefusalTemplates;
  readonly routes: readonly RouteRule[];
  readonly limits: readonly LimitRule[];
  readonly redis?: RedisSettings;
  /** The name under which `spillway push` publishes this service's policy in Redis. With none, it takes no pushes. */
  readonly follow?: string | false;
  readonly connections?: ConnectionSettings;
  readonly outbound: readonly OutboundRule[];
  readonly admin?: AdminSettings;
  readonly log: { readonly format: 'text' | 'json'; readonly level: 'info' | 'warn' | 'silent' };
}

export interface QueueSettings {
  /** Waiting requests per gate. Default 10,000. */
  readonly maxLength: number;
  /** The longest wait in a burst. Default 5,000. Waits under sustained overload are far shorter. */
  readonly maxWaitMs: number;
}

/** A policy as it is written, in a file or in code. */
export interface PolicyInput {
  mode?: Mode;
  controller?: Policy['controller'];
  targets?: TargetsInput;
  queue?: { maxLength?: number; maxWait?: string };
  trustedProxies?: string | readonly string[] | { hops: number };
  clientAddress?: { header: string };
  caller?: { header?: string; cookie?: string };
  trustedCallers?: string | readonly string[];
  corsOrigins?: string | readonly string[];
  refusals?: { 429?: RefusalInput; 503?: RefusalInput };
  routes?: readonly RouteInput[];
  limits?: readonly LimitInput[];
  redis?: RedisInput;
  follow?: string | false;
  connections?: ConnectionsInput;
  outbound?: readonly OutboundInput[];
  admin?: AdminInput;
  log?: Partial<Policy['log']>;
}
