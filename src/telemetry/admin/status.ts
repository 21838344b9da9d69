// What /status returns and the live page draws. Rates and times cover the last few seconds.
import type { Priority } from '../../base/priority.ts';
import type { Reason } from '../../base/refusal.ts';
import type { ResourceSnapshot } from '../../engine/snapshot.ts';

export interface Status {
  readonly service: string;
  readonly state: 'healthy' | 'shedding' | 'shadow-shedding' | 'off';
  /** Such as "Shedding low: /reports is saturated, limit 14". */
  readonly summary: string;
  /** When the state began, in milliseconds since 1970. */
  readonly since: number;
  readonly now: number;
  /** Whatever else an operator should know, one sentence each. */
  readonly notices: readonly string[];
  readonly mode: string;
  readonly controller: string;
  readonly policy: { readonly version: string; readonly file?: string | undefined };
  /** Incoming requests; guards and outgoing calls are only in `routes`. */
  readonly requests: Flow;
  readonly classes: readonly ClassStatus[];
  /** The most refused, then the busiest. */
  readonly routes: readonly RouteStatus[];
  readonly routesNotShown: number;
  readonly gates: readonly GateStatus[];
  /** The most strained first. */
  readonly resources: readonly ResourceStatus[];
  readonly signals: readonly SignalStatus[];
  readonly quotas: readonly QuotaStatus[];
  /** Empty outside a cluster. */
  readonly workers: readonly WorkerStatus[];
  /** One sample a second, oldest first. */
  readonly history: readonly Sample[];
}

export interface Flow {
  readonly offeredPerSecond: number;
  readonly servedPerSecond: number;
  readonly refusedPerSecond: number;
  readonly shadowRefusedPerSecond: number;
}

export interface ClassFlow extends Flow {
  readonly priority: Priority;
  readonly p99Ms: number | undefined;
}

export interface ClassStatus extends ClassFlow {
  /** Since the start. */
  readonly offered: number;
  readonly served: number;
  readonly refused: number;
}

export interface RouteStatus extends Flow {
  readonly route: string;
  readonly kind: 'request' | 'work';
  readonly priority: Priority;
  /** The commonest one lately. */
  readonly reason: Reason | undefined;
  readonly degradedPerSecond: number;
  readonly meanWaitMs: number | undefined;
  readonly meanLatencyMs: number | undefined;
  readonly limit: number | undefined;
}

export interface GateStatus {
  readonly name: string;
  readonly kind: string;
  readonly limit: number | undefined;
  readonly inFlight: number;
  readonly queued: number;
}

/** As in the agent's snapshot. In a cluster, the sum of the workers' resources of one name. */
export interface ResourceStatus extends Omit<ResourceSnapshot, 'routes'> {
  /** Who has used it in the last few seconds, most first. In a cluster, `share` is the mean of the workers'. */
  readonly routes: readonly { readonly route: string; readonly share: number }[];
}

/** In the units of the agent's snapshot. In a cluster, the worst worker's. */
export interface SignalStatus {
  readonly name: string;
  readonly value: number;
  readonly target?: number | undefined;
}

export interface QuotaStatus {
  readonly name: string;
  readonly allowedPerSecond: number;
  readonly refusedPerSecond: number;
  readonly shadowRefusedPerSecond: number;
}

export interface WorkerStatus {
  readonly id: number;
  readonly pid: number;
  readonly summary: string;
  readonly inFlight: number;
  readonly queued: number;
  readonly policyVersion: string;
  /** How long ago it last answered. */
  readonly ageMs: number;
}

export interface Sample {
  readonly at: number;
  readonly classes: readonly ClassFlow[];
  /** The few most strained gates and resources. */
  readonly gates: readonly GateStatus[];
  readonly signals: readonly SignalStatus[];
}
