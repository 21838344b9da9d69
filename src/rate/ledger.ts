// How processes share a limit. A ledger only puts their claims in order: it tells each claimant the key's state
// from just before its claim, and the claimant works out its own answers with the usual arithmetic.
import type { Algorithm, Cells } from './algorithm.ts';
import type { Quota } from './quota.ts';

/** Pairs of numbers: a cost, and how many times it is wanted. */
export type Parts = readonly number[];

export interface LedgerLimit {
  /** Processes share counts when they use the same name. */
  readonly name: string;
  readonly quota: Quota;
  readonly signature: string;
  readonly algorithm: Algorithm;
  readonly maxMemoryBytes: number;
}

/** A key's state, and the time on the ledger's clock. */
export interface Standing {
  readonly state: number[];
  readonly now: number;
}

export interface Claim {
  readonly limit: LedgerLimit;
  readonly key: string;
  /** Called once, as the claim is sent, so that it covers everyone who is waiting by then. */
  seal(): Parts;
  /** Called once, within the ledger's deadline, and with nothing if the ledger was out of reach. */
  answer(standing: Standing | undefined): void;
}

export interface Ledger {
  /** False while a claim would surely fail, so that nobody waits for one. */
  readonly reachable: boolean;
  /** Decisions that were made without it. Those who make them count them here. */
  fallbacks: number;
  claim(claim: Claim): void;
  /** Never rejects. */
  reset(limit: LedgerLimit, key: string): Promise<void>;
  /** How many processes were last known to share the limit, or nothing if they have not been counted. */
  instances(limit: LedgerLimit): number | undefined;
  /** A short stand-in for a long key, the same in every process. */
  digest(key: string): string;
}

/** Grants each cost as many times as fit, in order, and returns the total granted. */
export function settle(algorithm: Algorithm, cells: Cells, at: number, now: number, parts: Parts): number {
  let total = 0;
  for (let index = 0; index < parts.length; index += 2) {
    const cost = parts[index]!;
    const granted = cost * Math.min(parts[index + 1]!, Math.floor(algorithm.remaining(cells, at, now) / cost));
    if (granted > 0) {
      algorithm.spend(cells, at, now, granted);
      total += granted;
    }
  }
  return total;
}

/** One user's hold on a Redis connection that others may share. */
export interface LedgerHold {
  readonly ledger: Ledger;
  health(): LedgerHealth;
  release(): void;
}

export interface LedgerHealth {
  readonly connected: boolean;
  readonly commands: number;
  /** Failed commands, missed deadlines and failed attempts to connect. */
  readonly errors: number;
  /** Decisions that were made without Redis. */
  readonly fallbacks: number;
}
