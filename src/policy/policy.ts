// A policy after validation: defaults filled in, units resolved. Plain data, so it can be compared as JSON.
import type { Priority } from '../base/priority.ts';

export type Mode = 'enforce' | 'shadow' | 'off';

export interface Policy {
  readonly mode: Mode;
  readonly controller: 'aimd' | 'pid';
  readonly targets: Targets;
  readonly queue: QueueSettings;
  readonly trustedProxies: readonly string[];
  readonly caller: { readonly header?: string };
  /** Origins whose pages may read a refusal. */
  readonly corsOrigins: readonly string[];
  readonly routes: readonly RouteRule[];
  readonly limits: readonly LimitRule[];
  readonly redis?: RedisSettings;
  readonly connections?: ConnectionSettings;
  readonly outbound: readonly OutboundRule[];
  readonly admin?: AdminSettings;
  readonly log: { readonly format: 'text' | 'json'; readonly level: 'info' | 'warn' | 'silent' };
}

export interface Targets {
  readonly eventLoopLagMs?: number;
  /** A share is of the container's allowance, from 0 to 1. */
  readonly cpu?: { readonly cores: number } | { readonly share: number };
  /** A share is of the heap limit and of the container's. Default: a share of 0.85. */
  readonly memory: { readonly bytes: number } | { readonly share: number };
}

export interface QueueSettings {
  /** Waiting requests per gate. Default 10,000. */
  readonly maxLength: number;
  /** The longest wait in a burst. Default 5,000. Waits under sustained overload are far shorter. */
  readonly maxWaitMs: number;
}

/** Every part that is given must fit. */
export interface Match {
  readonly methods?: readonly string[];
  readonly path?: string;
  readonly host?: string;
  readonly header?: Readonly<Record<string, string>>;
}

export type WhenBusy = 'reject' | 'delay' | 'degrade' | { readonly redirect: string };

export interface RouteRule {
  /** The match as one line of text. It identifies the rule across reloads. */
  readonly name: string;
  readonly match: Match;
  readonly priority?: Priority;
  readonly whenBusy: WhenBusy;
  readonly maxConcurrency?: number;
  /** Long polls and the like: admitted as usual, but then holding no slot. */
  readonly longLived: boolean;
}

export interface Rate {
  readonly count: number;
  readonly windowMs: number;
}

export interface LimitRule {
  readonly name: string;
  readonly match: Match;
  readonly allow: Rate;
  readonly per: 'all' | 'route' | 'ip' | 'caller' | { readonly header: string };
  readonly algorithm: 'token-bucket' | 'leaky-bucket' | 'fixed-window' | 'sliding-log' | 'sliding-counter';
  readonly shared: boolean;
}

export interface RedisSettings {
  readonly url: string;
}

export interface ConnectionSettings {
  readonly pace?: Rate | 'auto';
  readonly max?: number;
}

export interface OutboundRule {
  readonly host: string;
  readonly allow?: Rate;
  readonly breaker?: { readonly openAtShare: number; readonly retryAfterMs: number };
}

export interface AdminSettings {
  readonly port: number;
  readonly host: string;
}
