// Path patterns in a tree, so that matching costs the same however many there are.
import { foldSegment } from './spelling.ts';
import { fitsGlob } from './text.ts';

interface Node {
  readonly literals: Map<string, Node>;
  readonly globs: Map<string, { readonly pieces: string[]; readonly node: Node }>;
  /** Behind `*`. */
  one?: Node;
  /** Behind `**`. That node also stays current on any segment. */
  many?: Node;
  readonly repeats: boolean;
  readonly ends: number[];
}

/** A pattern's segments, with `:name` and `{name}` written as `*`. */
export function patternSegments(pattern: string): string[] {
  return pattern
    .slice(1)
    .split('/')
    .map((segment) => segment.replace(/^:\w+|\{\w+\}/g, '*').replace(/(?<=.)\*\*+|\*\*+(?=.)/g, '*'));
}

export class PathIndex {
  readonly #root = newNode(false);

  add(segments: readonly string[], value: number): void {
    let node = this.#root;
    for (const segment of segments) node = childOf(node, segment);
    node.ends.push(value);
  }

  /** Adds to `found` the value of each pattern that fits. */
  collect(segments: readonly string[], found: Set<number>): void {
    let current: Node[] = [];
    enter(current, this.#root);
    for (const segment of segments) {
      const next: Node[] = [];
      for (const node of current) {
        if (node.repeats) enter(next, node);
        enter(next, node.literals.get(segment));
        if (segment === '') continue;
        enter(next, node.one);
        for (const glob of node.globs.values()) if (fitsGlob(glob.pieces, segment)) enter(next, glob.node);
      }
      if (next.length === 0) return;
      current = next;
    }
    for (const node of current) for (const value of node.ends) found.add(value);
  }
}

/** The segments of a pattern, folded as `readingsOf` folds a path. */
export function foldedPattern(pattern: string): string[] {
  return patternSegments(pattern).map(foldSegment).filter(Boolean);
}

/** The segments of a pattern as a client sends them. */
export function surePattern(pattern: string): string[] {
  return patternSegments(pattern).map((segment) => segment.replace(/[^!-~\p{Cs}]+/gu, encodeURIComponent));
}

function newNode(repeats: boolean): Node {
  return { literals: new Map(), globs: new Map(), repeats, ends: [] };
}

function childOf(node: Node, segment: string): Node {
  if (segment === '**') return (node.many ??= newNode(true));
  if (segment === '*') return (node.one ??= newNode(false));
  const child = node.literals.get(segment) ?? node.globs.get(segment)?.node ?? newNode(false);
  if (segment.includes('*')) node.globs.set(segment, { pieces: segment.split('*'), node: child });
  else node.literals.set(segment, child);
  return child;
}

function enter(nodes: Node[], first: Node | undefined): void {
  for (let node = first; node !== undefined && !nodes.includes(node); node = node.many) nodes.push(node);
}
