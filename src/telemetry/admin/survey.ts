import type { Readings } from '../metrics/readings.ts';
import type { AgentSnapshot } from '../snapshot.ts';

/** The state of everything that one admin port shows: this process, and in a primary its workers too. */
export interface Survey {
  readonly own: AgentSnapshot;
  /** The primary is one of its own workers, so `own` is among them too. */
  readonly ownIsWorker?: boolean;
  readonly workers: readonly WorkerReport[];
  /** Of them all, with the counts of workers that have ended. */
  readonly readings: Readings;
}

export interface WorkerReport {
  readonly id: number;
  readonly pid: number;
  readonly ageMs: number;
  readonly snapshot: AgentSnapshot;
}

/** The snapshots of the processes that take the traffic. */
export function servingSnapshots({ own, ownIsWorker, workers }: Survey): AgentSnapshot[] {
  const snapshots = workers.map(({ snapshot }) => snapshot);
  return workers.length === 0 || (!ownIsWorker && own.traffic.length > 0) ? [own, ...snapshots] : snapshots;
}
