// Remembers a value for each shape of path. It reads a target in place, so a look-up allocates and hashes nothing,
// and neither a query nor an id in the path makes it miss.
import { plainIdentifierEnd } from './identifiers.ts';

const MOST_CELLS = 20_000;
const LONGEST_PATH = 256;
const SLASH = 47;
/** A question mark. Every path is stored with one at its end. */
const END = 63;
const EMPTY = -1;

/** A tree of characters laid out in a row of cells: after a cell that fits comes its neighbour. */
export class TargetCache<Value> {
  #codes = [EMPTY];
  /** The cell to try when this one does not fit, or 0. */
  #alternatives = [0];
  /** For a slash: the cell that comes after any plain identifier, or 0. For an end: the index of its value. */
  #links = [0];
  #values: Value[] = [];

  get(target: string): Value | undefined {
    const codes = this.#codes;
    for (let at = 0, cell = 0; ; at++, cell++) {
      const code = at < target.length ? target.charCodeAt(at) : END;
      while (codes[cell] !== code) {
        cell = this.#alternatives[cell] as number;
        if (cell === 0) return undefined;
      }
      if (code === END) return this.#values[this.#links[cell] as number];
      if (code !== SLASH || this.#links[cell] === 0) continue;
      const end = plainIdentifierEnd(target, at + 1);
      if (end > 0) {
        cell = (this.#links[cell] as number) - 1;
        at = end - 1;
      }
    }
  }

  /** `path` has no query. `anyIdentifier` says whether any other would do as well in the segment with that index. */
  add(path: string, value: Value, anyIdentifier: (segment: number) => boolean): void {
    if (path.length > LONGEST_PATH || this.get(path) !== undefined) return;
    if (this.#codes.length > MOST_CELLS) this.clear();
    let cell = 0;
    for (let at = 0, segment = -1; at < path.length; at++) {
      const code = path.charCodeAt(at);
      cell = this.#cellFor(code, cell);
      if (code === SLASH) segment++;
      const end = code === SLASH ? plainIdentifierEnd(path, at + 1) : 0;
      if (end > 0 && anyIdentifier(segment)) {
        cell = this.#links[cell] ||= this.#append();
        at = end - 1;
      } else cell++;
    }
    this.#links[this.#cellFor(END, cell)] = this.#values.push(value) - 1;
  }

  clear(): void {
    this.#codes = [EMPTY];
    this.#alternatives = [0];
    this.#links = [0];
    this.#values = [];
  }

  /** Finds `code` among `first` and its alternatives, or adds it. Only the last cell is free to gain a neighbour. */
  #cellFor(code: number, first: number): number {
    let cell = first;
    while (this.#codes[cell] !== code) {
      if (cell < this.#codes.length - 1) cell = this.#alternatives[cell] ||= this.#append();
      else {
        this.#codes[cell] = code;
        this.#append();
      }
    }
    return cell;
  }

  #append(): number {
    this.#alternatives.push(0);
    this.#links.push(0);
    return this.#codes.push(EMPTY) - 1;
  }
}
