// How processes share a limit. A ledger only puts their claims in order: it tells each claimant the key's state
// from just before its claim, and the claimant works out its own answers with the usual arithmetic.
import type { Algorithm } from './algorithm.ts';
import type { Parts } from './parts.ts';
import type { Quota } from './quota.ts';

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
  /** Redis: when the key's record began. It rises only if the record was lost, or expired. */
  readonly origin?: number | undefined;
}

export interface Claim {
  readonly limit: LedgerLimit;
  readonly key: string;
  /** What the claimant last knew of the key, for a ledger that can lose it. */
  readonly known: Standing | undefined;
  /** When that was, on this process's clock. */
  readonly knownAt: number;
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

/** One user's hold on a Redis connection that others may share. */
export interface LedgerHold {
  readonly ledger: Ledger;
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
