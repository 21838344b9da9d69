/** One thing that is wrong with a policy. */
export interface Problem {
  readonly line?: number | undefined;
  /** Where in the policy, such as `routes[2].priority`. */
  readonly key?: string | undefined;
  readonly message: string;
}

export const MOST_PROBLEMS = 20;

/** A policy that cannot be used. Its message has one line for each problem. */
export class PolicyError extends Error {
  override readonly name = 'PolicyError';
  readonly code = 'ERR_SPILLWAY_POLICY';
  /** The file, or what else the policy came from. */
  readonly source: string;
  readonly problems: readonly Problem[];

  /** `total` also counts the problems that were left out. */
  constructor(source: string, problems: readonly Problem[], total = problems.length) {
    const lines = problems.map((problem) => formatProblem(source, problem));
    if (total > problems.length) lines.push(`${source}: and ${total - problems.length} more problems.`);
    super(lines.join('\n'));
    this.source = source;
    this.problems = problems;
  }
}

export function formatProblem(source: string, { line, key, message }: Problem): string {
  return [line === undefined ? source : `${source}:${line}`, key, message].filter(Boolean).join(': ');
}
