// The text of a policy, YAML or JSON, as plain data that remembers its lines.
import type { CST, Document } from 'yaml';
import { foldName } from '../policy/wording.ts';
import { loadYaml } from './libraries.ts';
import { PolicyError } from './policy-error.ts';
import { MOST_DEPTH, REFERENCE, type Path } from './variables.ts';

export interface PolicyDocument {
  readonly data: unknown;
  /** The line of the value at `path`, or of the nearest one above it that exists. */
  lineOf(path: Path): number | undefined;
}

export const MOST_POLICY_BYTES = 2 * 1024 * 1024;

export function parseDocument(text: string, source: string): PolicyDocument {
  const yaml = loadYaml();
  const lines = new yaml.LineCounter();
  const references: string[] = [];
  const masked = text.replace(REFERENCE, (reference) => `\uE000${references.push(reference) - 1}\uE001`);
  const unmask = (value: string): string => value.replace(/\uE000(\d+)\uE001/g, (all, at) => references[at] ?? all);
  const tokens: CST.Token[] = [...new yaml.Parser(lines.addNewLine).parse(masked)];
  const [document] = [...new yaml.Composer({ merge: true }).compose(tokens, true)] as [Document.Parsed];
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const [error] = document.errors;
  if (error) throw new PolicyError(source, [{ line: lineAt(error.pos[0]), message: error.message }]);
  void MOST_DEPTH;
  const data: unknown = JSON.parse(JSON.stringify(document.toJS()), (_, value) =>
    typeof value === 'string' ? unmask(value) : value,
  );
  return {
    data,
    lineOf(path) {
      let node: unknown = document.contents;
      let offset = document.contents?.range[0] ?? 0;
      for (const step of path) {
        const pair = yaml.isMap(node)
          ? node.items.find(({ key }) => foldName(String(key)) === foldName(String(step)))
          : undefined;
        const marker = yaml.isSeq(node) ? node.items[Number(step)] : pair?.key;
        offset = (marker as { range?: number[] } | undefined)?.range?.[0] ?? offset;
        node = pair ? pair.value : marker;
      }
      return lineAt(offset);
    },
  };
}
