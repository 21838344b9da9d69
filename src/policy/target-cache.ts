// Remembers a value for each shape of path. It reads a target in place, so a look-up allocates and hashes nothing,
// and neither a query nor an id in the path makes it miss.
import { plainIdentifierEnd } from './identifiers.ts';

/** One character of a path. Those that may follow it are `next` and its chain of alternatives. */
interface Letter<Value> {
  readonly code: number;
  readonly alternative: Letter<Value> | undefined;
  next: Letter<Value> | undefined;
  /** After a slash: where any plain identifier leads. */
  identifier: Letter<Value> | undefined;
  value: Value | undefined;
}

const MOST_LETTERS = 20_000;
const LONGEST_PATH = 256;
const RECENT_SLOTS = 64;
const SLASH = 47;
const QUESTION_MARK = 63;

export class TargetCache<Value> {
  #root = newLetter<Value>(0, undefined);
  #letters = 0;
  // Comparing two whole strings is several times quicker than reading one, so recent targets are tried first.
  readonly #recentTargets = Array<string>(RECENT_SLOTS).fill('');
  readonly #recentValues = Array<Value | undefined>(RECENT_SLOTS).fill(undefined);

  get(target: string): Value | undefined {
    const slot = (target.length * 7 + target.charCodeAt(target.length - 1)) & (RECENT_SLOTS - 1);
    if (this.#recentTargets[slot] === target) return this.#recentValues[slot];
    const value = this.#read(target);
    if (value !== undefined && target.length <= LONGEST_PATH) {
      this.#recentTargets[slot] = target;
      this.#recentValues[slot] = value;
    }
    return value;
  }

  /** `path` has no query. `anyIdentifier` says whether any other would do as well in the segment with that index. */
  add(path: string, value: Value, anyIdentifier: (segment: number) => boolean): void {
    if (path.length > LONGEST_PATH) return;
    if (this.#letters > MOST_LETTERS) this.clear();
    let letter = this.#root;
    for (let at = 0, segment = -1; at < path.length; at++) {
      const code = path.charCodeAt(at);
      letter = follow(letter, code) ?? (letter.next = this.#newLetter(code, letter.next));
      if (code !== SLASH) continue;
      segment++;
      const end = plainIdentifierEnd(path, at + 1);
      if (end > 0 && anyIdentifier(segment)) {
        letter = letter.identifier ??= this.#newLetter(0, undefined);
        at = end - 1;
      }
    }
    letter.value = value;
  }

  clear(): void {
    this.#root = newLetter(0, undefined);
    this.#letters = 0;
    this.#recentTargets.fill('');
    this.#recentValues.fill(undefined);
  }

  #read(target: string): Value | undefined {
    let letter = this.#root;
    for (let at = 0; at < target.length; at++) {
      const code = target.charCodeAt(at);
      const next = follow(letter, code);
      if (next === undefined) return code === QUESTION_MARK ? letter.value : undefined;
      letter = next;
      if (letter.identifier === undefined) continue;
      const end = plainIdentifierEnd(target, at + 1);
      if (end > 0) {
        letter = letter.identifier;
        at = end - 1;
      }
    }
    return letter.value;
  }

  #newLetter(code: number, alternative: Letter<Value> | undefined): Letter<Value> {
    this.#letters++;
    return newLetter(code, alternative);
  }
}

function newLetter<Value>(code: number, alternative: Letter<Value> | undefined): Letter<Value> {
  return { code, alternative, next: undefined, identifier: undefined, value: undefined };
}

function follow<Value>(letter: Letter<Value>, code: number): Letter<Value> | undefined {
  let next = letter.next;
  while (next !== undefined && next.code !== code) next = next.alternative;
  return next;
}
