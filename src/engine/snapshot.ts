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
  /** Calls of `background()`. */
  readonly background: { readonly running: number; readonly waiting: number };
  readonly signals: readonly SignalSnapshot[];
  readonly gates: readonly GateSnapshot[];
  readonly resources: readonly ResourceSnapshot[];
  readonly traffic: readonly TrafficSnapshot[];
}

export interface Shedding {
  readonly reason: Reason;
  /** The most important class that was refused lately. */
  readonly priority: Priority;
  /** The name of the gate or resource that refused. */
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

/** Something that requests use and that can run short. Their number is bounded. */
export interface ResourceSnapshot {
  /** Such as `postgres db:5432/shop`, `//api.example.com:443` or a guard's name. An inferred one is named for a route. */
  readonly name: string;
  readonly kind: 'pool' | 'host' | 'guard' | 'inferred';
  /** A pool's size, or a `maxConcurrency`. */
  readonly size?: number | undefined;
  /** The size, or less if what is behind it saturates first. Missing while there is none. */
  readonly limit?: number | undefined;
  readonly inUse: number;
  /** Work that waits for a slot. */
  readonly queued: number;
  /** Requests that have not started, because their routes use it. */
  readonly queuedAtDoor: number;
  /** The total time for which its slots have been held. */
  readonly usedMs: number;
  /** Who uses it, most first. `share`, from 0 to 1, is of the last few seconds, and `usedMs` is a total. */
  readonly routes: readonly { readonly route: string; readonly share: number; readonly usedMs: number }[];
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
