// What the engine knows at one instant, as plain data. Counts only ever grow.
import type { Priority } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { Mode } from '../policy/policy.ts';

/** The upper bounds of duration buckets. One more bucket holds what is longer. */
export const DURATION_BOUNDS_MS: readonly number[] = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];

export interface EngineSnapshot {
  readonly mode: Mode;
  readonly controller: 'aimd' | 'pid';
  /** Set while work is being refused for overload, or in shadow mode would be. */
  readonly shedding?: Shedding;
  readonly inFlight: number;
  readonly queued: number;
  readonly signals: readonly SignalSnapshot[];
  readonly gates: readonly GateSnapshot[];
  readonly traffic: readonly TrafficSnapshot[];
}

export interface Shedding {
  readonly reason: Reason;
  /** The most important class that was refused lately. */
  readonly priority: Priority;
  /** The name of the gate that refused. */
  readonly gate: string;
  readonly limit?: number;
}

export interface SignalSnapshot {
  /** Lag is in milliseconds, utilization from 0 to 1, CPU in cores, and the rest in bytes. */
  readonly name: 'eventLoopLag' | 'eventLoopUtilization' | 'cpu' | 'heap' | 'rss' | 'buffers' | 'memory';
  readonly value: number;
  readonly target?: number;
}

export interface GateSnapshot {
  /** `process`, or the name of a route, a policy rule, a guard or a host. */
  readonly name: string;
  /** `route` gates serve one or more routes that saturate together; `work` gates serve guards and outbound hosts. */
  readonly kind: 'process' | 'route' | 'rule' | 'work';
  /** Missing while the gate has no limit. */
  readonly limit?: number;
  readonly inFlight: number;
  readonly queued: number;
  readonly routes: readonly string[];
}

/** One route, guard or outbound host, in one class. Their number is bounded. */
export interface TrafficSnapshot {
  readonly route: string;
  readonly kind: 'request' | 'work';
  readonly priority: Priority;
  readonly offered: number;
  readonly admitted: number;
  /** Admitted after a wait. */
  readonly delayed: number;
  readonly degraded: number;
  readonly refused: Readonly<Partial<Record<Reason, number>>>;
  /** What shadow mode would have refused. These were admitted too. */
  readonly shadowRefused: Readonly<Partial<Record<Reason, number>>>;
  readonly completed: number;
  /** Totals, from arrival to start and from arrival to the handler's end. */
  readonly waitMs: number;
  readonly latencyMs: number;
  /** Counts for each of DURATION_BOUNDS_MS, not cumulative, of delayed and of completed work. */
  readonly waitBuckets: readonly number[];
  readonly latencyBuckets: readonly number[];
}

/** One admission or refusal. It is made only while something listens. */
export interface Decision {
  readonly outcome: 'admitted' | 'degraded' | 'refused' | 'redirected';
  readonly route: string;
  readonly kind: 'request' | 'work';
  readonly priority: Priority;
  readonly waitMs: number;
  readonly reason?: Reason | undefined;
  /** The decision was counted but not carried out. */
  readonly shadow: boolean;
}
