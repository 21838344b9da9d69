import type { Random } from '../base/random.ts';
import type { RequestFacts } from '../base/request.ts';
import { hashText, headerText } from '../policy/text.ts';
import { positionOf } from '../queue/turns.ts';
import type { Party } from '../queue/waiter.ts';

/** Longer values are told apart by their start. */
const LONGEST_HINT = 512;

/** Names callers to the queues by numbers, so that no queue keeps a key or a cookie. */
export class Parties {
  /** Secret, so that nobody can choose a name that shares another's account. */
  readonly #seed: number;

  constructor(random: Random) {
    this.#seed = Math.floor(random() * 2 ** 31);
  }

  caller(name: string, wallNow: number): Party {
    return partyOf(name, this.#seed, wallNow);
  }

  /** What tells apart the people behind a proxy. It is never believed beyond the caller's own share. */
  visitor({ headers }: RequestFacts, caller: Party, wallNow: number): Party | undefined {
    const forwarded = headerText(headers['x-forwarded-for'] ?? headers['x-real-ip'] ?? headers.forwarded);
    const hint = forwarded?.split(',', 1)[0] ?? headerText(headers.authorization ?? headers.cookie);
    return hint ? partyOf(hint.slice(0, LONGEST_HINT), caller.id, wallNow) : undefined;
  }
}

function partyOf(name: string, seed: number, wallNow: number): Party {
  return { id: hashText(name, seed), position: positionOf(hashText(name), wallNow) };
}
