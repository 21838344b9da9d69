// A YAML document as plain objects, with aliases and merges resolved within limits.
import type { Document, Node, Scalar } from 'yaml';
import { isMapping } from '../policy/fields.ts';
import type { Yaml } from './libraries.ts';

/** Throws a PolicyError for the line that holds `offset`. */
export type Fail = (offset: number | undefined, message: string) => never;

const MOST_ALIASES = 10_000;
const MOST_MERGED_KEYS = 100_000;
// Word processors and chat programs curl quotes, which YAML then takes for part of the value.
const CURLY_QUOTED = /^[‘’“”](.*)[‘’“”]$/s;

/** An alias gives the same data as its anchor, not a copy, so a file that multiplies them costs nothing here. */
export function plainData(
  yaml: Yaml,
  document: Document.Parsed,
  unmask: (text: string) => string,
  fail: Fail,
): unknown {
  const anchors = new Map<string, unknown>();
  let aliases = 0;
  let merged = 0;

  function convert(node: unknown): unknown {
    if (yaml.isAlias(node)) {
      if (++aliases > MOST_ALIASES) fail(node.range?.[0], `It has more than ${MOST_ALIASES} aliases.`);
      if (anchors.has(node.source)) return anchors.get(node.source);
      fail(node.range?.[0], 'This alias has no anchor above it. A value that starts with "*" must be in quotes.');
    }
    let data: unknown = null;
    if (yaml.isSeq(node)) data = node.items.map(convert);
    else if (yaml.isMap(node)) data = convertPairs(node.items);
    else if (yaml.isScalar(node)) data = convertScalar(node);
    const anchor = (node as Node | null)?.anchor;
    if (anchor) anchors.set(anchor, data);
    return data;
  }

  /** A number that would not print as it was written, such as version 1.10 or key 007, stays text. */
  function convertScalar({ value, source: written, type }: Scalar): unknown {
    if (typeof value === 'number' && String(value) !== written) return written;
    if (typeof value !== 'string') return value;
    return unmask(type === 'PLAIN' ? value.replace(CURLY_QUOTED, '$1') : value);
  }

  function convertPairs(pairs: readonly { key: unknown; value: unknown }[]): unknown {
    const own = new Map<string, unknown>();
    let inherited: [string, unknown][] = [];
    for (const { key, value } of pairs) {
      const offset = (key as Node | null)?.range?.[0];
      if (!yaml.isScalar(key)) fail(offset, 'A key must be plain text. A value that starts with {{ must be in quotes.');
      const name = String(convert(key));
      if (own.has(name)) fail(offset, 'This key is given twice.');
      if (name !== '<<') own.set(name, convert(value));
      else
        inherited = [convert(value)]
          .flat()
          .toReversed()
          .flatMap((base) => entriesToMerge(base, offset));
    }
    return Object.fromEntries([...inherited, ...own]);
  }

  function entriesToMerge(base: unknown, offset: number | undefined): [string, unknown][] {
    if (!isMapping(base)) fail(offset, 'Only a mapping can be merged.');
    const entries = Object.entries(base);
    if ((merged += entries.length) > MOST_MERGED_KEYS) fail(offset, `It merges more than ${MOST_MERGED_KEYS} keys.`);
    return entries;
  }

  return convert(document.contents);
}
