import { formatTable } from '../format.ts';
import type { LoadResult } from '../load/phase-record.ts';

export type Row = Record<string, string>;

/** One load, offered to a service without the agent and with it. */
export interface Comparison<Run> {
  readonly without: Run;
  readonly with: Run;
}

export function compare<Run>(runs: Comparison<Run>, name: string, measure: string, cell: (run: Run) => string): Row {
  return { Class: name, Requests: measure, 'Without Spillway': cell(runs.without), 'With Spillway': cell(runs.with) };
}

/** The table and its notes, with a warning if the generator was too slow for any of `loads`. */
export function formatComparison(rows: readonly Row[], notes: readonly string[], loads: readonly LoadResult[]): string {
  const bottleneck = loads.find((load) => load.bottleneck)?.bottleneck;
  const warnings = bottleneck ? [`${bottleneck} On a busy machine these figures are rough.`] : [];
  return `\n${[`${formatTable(rows)}\n`, ...notes, ...warnings].join('\n')}`;
}
