// Path patterns as an automaton over segments, so that matching costs the same however many there are.
import { detach } from '../base/detach.ts';
import { plainIdentifierEnd } from './identifiers.ts';
import { decodeAll, segmentsOf } from './spelling.ts';
import { fitsGlob } from './text.ts';

/** A place in the tree of patterns. */
interface Node {
  readonly id: number;
  readonly literals: Map<string, Node>;
  /** Segments such as `*.png`. */
  readonly globs: { readonly segment: string; readonly pieces: string[]; readonly node: Node }[];
  /** Behind `*`. */
  one?: Node;
  /** Behind `**`. That node repeats: it stays current on any segment. */
  many?: Node;
  readonly repeats: boolean;
  /** Whether a literal or a glob here could fit one plain identifier and not another. */
  namesIdentifier: boolean;
  readonly ends: number[];
}

/** All the places that a path has reached. States are made as paths reach them. */
export interface PathState {
  readonly id: number;
  readonly nodes: readonly Node[];
  readonly byLiteral: Map<string, PathState>;
  /** Where a segment that no pattern names leads. */
  byAnyOther?: PathState;
}

/** A pattern's segments, with `:name` and `{name}` written as `*`. */
function patternSegments(pattern: string): string[] {
  return segmentsOf(pattern).map((segment) =>
    segment === '**' ? segment : segment.replace(/(?:^:\w+|\{\w+\})+/g, '*'),
  );
}

/** The segments of a pattern as a client sends them. */
export function surePattern(pattern: string): string[] {
  return patternSegments(pattern).map((segment) => segment.replace(/[^!-~\p{Cs}]+/gu, encodeURIComponent));
}

/** The segments of a pattern, to be compared with a reading of a path in lower case. */
export function loosePattern(pattern: string): string[] {
  return decodeAll(patternSegments(pattern.toLowerCase()))
    .map((segment) => segment.toLowerCase())
    .filter(Boolean);
}

export class PathIndex {
  readonly #states = new Map<string, PathState>();
  readonly #root: Node;
  #start: PathState | undefined;
  #nodes = 0;

  constructor(patterns: readonly (readonly string[])[]) {
    this.#root = this.#newNode(false);
    for (const [position, segments] of patterns.entries()) {
      let node = this.#root;
      for (const segment of segments) node = this.#childOf(node, segment);
      node.ends.push(position);
    }
  }

  get stateCount(): number {
    return this.#states.size;
  }

  /** Frees the states. Their ids start again from zero. */
  forget(): void {
    this.#states.clear();
    this.#start = undefined;
  }

  walk(segments: readonly string[], lowerCase: boolean): PathState {
    let state = (this.#start ??= this.#stateOf([this.#root]));
    for (const segment of segments) {
      if (state.nodes.length === 0) break;
      state = this.#step(state, lowerCase ? segment.toLowerCase() : segment);
    }
    return state;
  }

  /** Whether all plain identifiers lead from `state` to the same place. */
  static takesAnyIdentifier(state: PathState): boolean {
    return !state.nodes.some((node) => node.namesIdentifier);
  }

  /** The positions of the patterns that fit a path which ended in `state`. */
  static fitting(state: PathState): number[] {
    return state.nodes.flatMap((node) => node.ends);
  }

  #step(state: PathState, segment: string): PathState {
    const known = state.byLiteral.get(segment);
    if (known !== undefined) return known;
    let literal = segment === '';
    let globbed = false;
    for (const node of state.nodes) {
      literal ||= node.literals.has(segment);
      for (const glob of node.globs) globbed ||= fitsGlob(glob.pieces, segment);
    }
    if (!literal && !globbed) return (state.byAnyOther ??= this.#follow(state, segment));
    const next = this.#follow(state, segment);
    if (literal) state.byLiteral.set(detach(segment), next);
    return next;
  }

  #follow(state: PathState, segment: string): PathState {
    const reached: (Node | undefined)[] = [];
    for (const node of state.nodes) {
      reached.push(node.repeats ? node : undefined, node.literals.get(segment), segment ? node.one : undefined);
      for (const glob of node.globs) if (fitsGlob(glob.pieces, segment)) reached.push(glob.node);
    }
    return this.#stateOf(reached);
  }

  #stateOf(reached: readonly (Node | undefined)[]): PathState {
    const distinct = new Set<Node>();
    for (const first of reached) for (let node = first; node; node = node.many) distinct.add(node);
    const nodes = [...distinct].sort((a, b) => a.id - b.id);
    const key = nodes.map((node) => node.id).join();
    const state = this.#states.get(key) ?? {
      id: this.#states.size,
      nodes,
      byLiteral: new Map(),
      byAnyOther: undefined,
    };
    this.#states.set(key, state);
    return state;
  }

  #childOf(node: Node, segment: string): Node {
    if (segment === '**') return (node.many ??= this.#newNode(true));
    if (segment === '*') return (node.one ??= this.#newNode(false));
    const known = node.literals.get(segment) ?? node.globs.find((glob) => glob.segment === segment)?.node;
    if (known !== undefined) return known;
    const child = this.#newNode(false);
    node.namesIdentifier ||= segment.includes('*') ? /^[\w*-]+$/.test(segment) : plainIdentifierEnd(segment, 0) > 0;
    if (segment.includes('*')) node.globs.push({ segment, pieces: segment.split('*'), node: child });
    else node.literals.set(segment, child);
    return child;
  }

  #newNode(repeats: boolean): Node {
    return {
      id: this.#nodes++,
      literals: new Map(),
      globs: [],
      one: undefined,
      many: undefined,
      repeats,
      namesIdentifier: false,
      ends: [],
    };
  }
}
