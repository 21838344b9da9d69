import type { PacerRefusal } from '../../queue/pacer.ts';

export type ConnectionRefusal = PacerRefusal | 'max-connections' | 'max-connections-per-address';

/** Counts only grow. A WebSocket upgrade on a reused connection counts as a connection. */
export interface ConnectionsSnapshot {
  /** Waiting ones included. */
  readonly open: number;
  readonly waiting: number;
  /** This process's pace. Missing while there is none. */
  readonly pacePerSecond?: number;
  readonly accepted: number;
  /** Accepted after a wait, and the total of those waits. */
  readonly delayed: number;
  readonly waitMs: number;
  /** The client left while its connection waited. */
  readonly abandoned: number;
  readonly refused: Readonly<Partial<Record<ConnectionRefusal, number>>>;
  /** What shadow mode would have done. These were accepted at once. */
  readonly shadowDelayed: number;
  readonly shadowRefused: Readonly<Partial<Record<ConnectionRefusal, number>>>;
}
