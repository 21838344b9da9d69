// The text that Redis keeps for one key of a shared limit: a checkpoint, then the claims made since, oldest first.
//
//   signature,stamp,now,used,state...|stamp,cost,times,...;stamp,cost,times;
//
// Stamps are Redis's clock. Every instance replays the same text through the same arithmetic, and so agrees.
import { newState } from '../rate/algorithm.ts';
import { type LedgerLimit, settle, type Standing } from '../rate/ledger.ts';
import { carryOver } from '../rate/verdict.ts';

/** With this many claims, or this much text, behind the checkpoint, whoever reads them posts a new one. */
const CHECKPOINT_CLAIMS = 8;
const CHECKPOINT_CHARACTERS = 1000;

export interface Replay extends Standing {
  /** Text to put in place of the journal that was read, when it has grown long. */
  readonly checkpoint: string | undefined;
}

/** The state that a claim stamped `stamp` meets after `journal`. */
export function replay(limit: LedgerLimit, journal: string, stamp: number): Replay {
  const { algorithm } = limit;
  let state = newState(algorithm);
  if (journal === '') return { state, now: 0, checkpoint: undefined };

  // The algorithms' time adds up the forward steps between stamps, so a clock that steps back only pauses it once.
  let now = 0;
  let lastStamp = Infinity;
  const advance = (to: number): void => {
    now += Math.max(0, to - lastStamp);
    lastStamp = to;
  };
  const bar = journal.indexOf('|');
  if (bar >= 0) {
    const comma = journal.indexOf(',');
    const numbers = parse(journal.slice(comma + 1, bar));
    [lastStamp, now] = numbers as [number, number];
    if (journal.slice(0, comma) === limit.signature) state = numbers.slice(3);
    else carryOver(algorithm, state, 0, now, numbers[2]!);
  }
  const claims = journal.slice(bar + 1).split(';');
  claims.pop();
  for (const claim of claims) {
    const parts = parse(claim);
    advance(parts.shift()!);
    settle(algorithm, state, 0, now, parts);
  }
  let checkpoint: string | undefined;
  if (claims.length >= CHECKPOINT_CLAIMS || journal.length - bar > CHECKPOINT_CHARACTERS) {
    const used = algorithm.capacity - algorithm.remaining(state, 0, now);
    checkpoint = `${limit.signature},${lastStamp},${now},${used},${state.join(',')}|`;
  }
  advance(stamp);
  return { state, now, checkpoint };
}

function parse(text: string): number[] {
  return JSON.parse(`[${text}]`) as number[];
}
