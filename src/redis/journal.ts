// The text that Redis keeps for one key of a shared limit: a checkpoint, then the claims made since, oldest first.
//
//   signature,stamp,elapsed,used,counts...|stamp,parts...;stamp,parts...;
//
// Stamps are Redis's clock. Every instance replays the same text through the same arithmetic, and so agrees.
// This is format v1, which every release must read and write, since they run side by side during a rollout.
import { available, blockedMs, carryOver, COUNTS, newState, used } from '../rate/key-state.ts';
import type { LedgerLimit, Standing } from '../rate/ledger.ts';
import { blockParts, settle } from '../rate/parts.ts';
import { type Gap, readGap, writeLog } from './long-log.ts';

/** With this many claims, or this much text, whoever reads a journal posts a new checkpoint. */
const CHECKPOINT_CLAIMS = 8;
/** Redis copies all of a long log to replace its checkpoint, so that waits for this much text in claims. */
const LONG_LOG_CLAIM_CHARACTERS = 300;
const CHECKPOINT_CHARACTERS = 1000;

export interface Replay extends Standing {
  readonly origin: number;
  /** Text to put in place of the journal that was read. It has a gap where that had one. */
  readonly checkpoint: string | undefined;
}

/** The state that a claim stamped `stamp` meets after `journal`. */
export function replay(limit: LedgerLimit, journal: string, stamp: number): Replay {
  const { algorithm } = limit;
  let state = newState(algorithm);
  let now = algorithm.onWallClock ? stamp : 0;
  if (journal === '') return { state, now, origin: stamp, checkpoint: undefined };

  // A journal's time adds up the forward steps between stamps, so a clock that steps back only pauses it once.
  let elapsed = 0;
  let lastStamp = Infinity;
  const advance = (to: number): void => {
    elapsed += Math.max(0, to - lastStamp);
    lastStamp = to;
    now = algorithm.onWallClock ? to : elapsed;
  };
  const bar = journal.indexOf('|');
  let gap: Gap | undefined;
  if (bar >= 0) {
    const comma = journal.indexOf(',');
    const text = journal.slice(comma + 1, bar);
    const numbers = parse(text.replace(/~\d+~/, ''));
    elapsed = numbers[1]!;
    advance(numbers[0]!);
    if (journal.slice(0, comma) === limit.signature) {
      state = [0, ...numbers.slice(3)];
      gap = readGap(text, state);
    } else carryOver(algorithm, state, 0, now, numbers[2]!);
  }
  const claims = journal.slice(bar + 1).split(';');
  claims.pop();
  for (const claim of claims) {
    const parts = parse(claim);
    advance(parts.shift()!);
    settle(algorithm, state, 0, now, parts);
  }
  advance(stamp);
  // A checkpoint also makes a log one that can be read in part.
  const length = journal.length - (algorithm.abridge ? 0 : bar);
  const manyClaims = gap ? journal.length - bar > LONG_LOG_CLAIM_CHARACTERS : claims.length >= CHECKPOINT_CLAIMS;
  const due = manyClaims || length > CHECKPOINT_CHARACTERS;
  const standing = { state, now, origin: stamp - elapsed };
  return { ...standing, checkpoint: due ? checkpointOf(limit, standing, stamp, gap) : undefined };
}

/** If the journal has begun again and leaves the key more than `known` does, what to put in its place. */
export function restored(limit: LedgerLimit, known: Standing, found: Replay, stamp: number): Replay | undefined {
  const { algorithm } = limit;
  if (found.origin <= known.origin!) return undefined;
  // Later than the lost one's, so that an instance that knew more sees the loss too.
  const origin = known.origin! + 1;
  const now = Math.max(known.now, algorithm.onWallClock ? stamp : stamp - origin);
  const knewMore =
    available(algorithm, known.state, 0, now) < available(algorithm, found.state, 0, found.now) ||
    blockedMs(known.state, 0, now) > Math.max(0, blockedMs(found.state, 0, found.now));
  if (!knewMore) return undefined;
  const standing = { state: [...known.state], now, origin };
  return { ...standing, checkpoint: checkpointOf(limit, standing, stamp, undefined) };
}

/** A block follows the checkpoint as a claim, since it outlives a change of quota. */
function checkpointOf(
  limit: LedgerLimit,
  { state, now, origin }: Standing,
  stamp: number,
  gap: Gap | undefined,
): string {
  const { algorithm, signature } = limit;
  const elapsed = algorithm.onWallClock ? stamp - origin! : now;
  const log = algorithm.abridge?.(state, COUNTS, now, Infinity);
  const counts = log ? writeLog(log, gap) : state.slice(COUNTS).join();
  const block = blockParts(state, 0, now);
  const blocked = block.length > 0 ? `${stamp},${block.join()};` : '';
  return `${signature},${stamp},${elapsed},${used(algorithm, state, 0, now)},${counts}|${blocked}`;
}

function parse(text: string): number[] {
  return JSON.parse(`[${text}]`) as number[];
}
