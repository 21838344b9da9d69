// The pieces that messages about a policy share.

const LONGEST_QUOTE = 60;

/** A value as a message may show it: short, on one line, and without the credentials of a URL. */
export function quote(value: unknown): string {
  if (Array.isArray(value)) return 'A list';
  if (typeof value === 'object' && value !== null) return 'A mapping';
  if (typeof value === 'function') return 'A function';
  if (typeof value !== 'string') return String(value);
  const at = value.lastIndexOf('@');
  const shown = at < 0 ? value : `${/^\w+:\/\//.exec(value)?.[0] ?? ''}***${value.slice(at)}`;
  return JSON.stringify(shown.length > LONGEST_QUOTE ? `${shown.slice(0, LONGEST_QUOTE)}…` : shown);
}

/** One spelling for `whenBusy`, `when_busy`, `When Busy` and `when-busy`. */
export function foldName(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]/g, '');
}

/** The sentence that follows an unknown name: the one that was probably meant, or else all of them. */
export function suggest(typed: string, names: readonly string[]): string {
  const folded = foldName(typed).slice(0, LONGEST_QUOTE);
  let best: string | undefined;
  let bestDistance = Math.max(1, Math.floor(folded.length / 3)) + 1;
  for (const name of names) {
    const distance = editDistance(folded, foldName(name));
    if (distance < bestDistance) [best, bestDistance] = [name, distance];
  }
  if (folded.length >= 3) best ??= names.find((name) => foldName(name).includes(folded));
  return best === undefined ? `Use one of: ${names.join(', ')}.` : `Did you mean "${best}"?`;
}

/** The member of `names` that a person means by `value`. */
export function parseChoice<Name extends string>(value: unknown, names: readonly Name[]): Name {
  const typed = String(value);
  const name = names.find((candidate) => foldName(candidate) === foldName(typed));
  if (name === undefined) throw new RangeError(`${quote(value)} is not known. ${suggest(typed, names)}`);
  return name;
}

/** Insertions, deletions, substitutions and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, column) => column)];
  const at = (row: number, column: number): number => rows[row]?.[column] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swap));
    }
  }
  return at(a.length, b.length);
}
