// The state of each listed host and each guard, as plain data. Their limits and traffic are in the engine's snapshot.
import type { BreakerState } from './breaker.ts';

export type OutboundSnapshot = readonly ProtectionSnapshot[];

export interface ProtectionSnapshot {
  /** The guard's name, or `//` and the listed host. Its gate has the same name. */
  readonly name: string;
  readonly kind: 'guard' | 'host';
  /** Missing without a breaker. `opens` only grows. */
  readonly breaker?: { readonly state: BreakerState; readonly opens: number };
  /** Missing without a throttle. `dropShare`, from 0 to 1, and `holdMs` (Retry-After) are those of `normal` calls. */
  readonly throttle?: { readonly dropShare: number; readonly holdMs: number };
  /** Calls that wait for `allow`. */
  readonly pacing: number;
  /** The answers of `mayRetry()`. They only grow. */
  readonly retries: { readonly granted: number; readonly denied: number };
}
