// What the rate limits have done, as plain data. Counts only ever grow, and no caller's key is in it.
import type { LedgerHealth } from '../../rate/ledger.ts';

export interface QuotasSnapshot {
  readonly limits: readonly LimitSnapshot[];
  /** Set while a limit is shared through Redis. */
  readonly redis?: LedgerHealth | undefined;
}

export interface LimitSnapshot {
  readonly name: string;
  readonly allowed: number;
  readonly refused: number;
  /** What a limit in shadow, or any limit under `mode: shadow`, would have refused. */
  readonly shadowRefused: number;
  /** Keys held in this process now. */
  readonly keys: number;
  /** Keys that were forgotten early because the limit was at its memory cap. */
  readonly evicted: number;
}
