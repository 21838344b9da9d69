// What the rate limits have done, as plain data. Counts only ever grow, and no caller's key is in it.
import type { LedgerHealth } from '../../rate/ledger.ts';
import type { Limiter } from '../../rate/limiter.ts';

export interface QuotasSnapshot {
  readonly limits: readonly LimitSnapshot[];
  /** Set while a limit is shared through Redis. */
  readonly redis?: LedgerHealth | undefined;
  /** A sentence for the operator, once a proxy that is not trusted has had its clients counted as one. */
  readonly unlistedProxy?: string | undefined;
}

export interface LimitSnapshot {
  readonly name: string;
  /** `code` is a `rateLimiter()`. */
  readonly source: 'policy' | 'code';
  readonly allowed: number;
  readonly refused: number;
  /** What a limit in shadow, or any limit under `mode: shadow`, would have refused. */
  readonly shadowRefused: number;
  /** Keys held in this process now. */
  readonly keys: number;
  /** Keys that were forgotten early because the limit was at its memory cap. */
  readonly evicted: number;
}

export interface Tally {
  allowed: number;
  refused: number;
  shadowRefused: number;
}

export function newTally(): Tally {
  return { allowed: 0, refused: 0, shadowRefused: 0 };
}

/** Snapshots are taken steadily, so this is also where idle keys are freed. */
export function snapshotOf(
  name: string,
  source: LimitSnapshot['source'],
  tally: Tally,
  limiters: readonly Limiter[],
): LimitSnapshot {
  let keys = 0;
  let evicted = 0;
  for (const limiter of limiters) {
    limiter.sweep();
    keys += limiter.keys;
    evicted += limiter.evicted;
  }
  return { name, source, ...tally, keys, evicted };
}
