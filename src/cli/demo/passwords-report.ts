import { formatNumber, formatPercent } from '../format.ts';
import type { LoadResult } from '../load/phase-record.ts';
import type { Counts } from '../load/tally.ts';
import { compare, type Comparison, formatComparison } from './comparison.ts';

export const ON_TIME_MS = 250;
export const TIMEOUT_MS = 1000;

export interface PasswordResult extends Comparison<LoadResult> {
  readonly framework: string;
  readonly capacityPerSecond: number;
}

export function formatPasswordDemo(result: PasswordResult): string {
  const { capacityPerSecond, without, with: guarded } = result;
  const share = (part: (counts: Counts) => number) => (counts: Counts) => formatPercent(part(counts) / counts.offered);
  const measures: Record<string, (counts: Counts) => string> = {
    'served in time': share((counts) => counts.onTime),
    refused: share((counts) => counts.refused),
    'late or unanswered': share((counts) => counts.offered - counts.onTime - counts.refused),
    'p99 of those served': ({ p99Ms }) => (Number.isNaN(p99Ms) ? '-' : `${formatNumber(p99Ms)} ms`),
  };
  const rows = Object.keys(guarded.kinds).flatMap((name) =>
    Object.entries(measures).map(([measure, cell], at) =>
      compare(result, at === 0 ? name : '', measure, (run) => cell(run.kinds[name]!)),
    ),
  );
  rows.push(
    compare(result, 'all', 'served in time', ({ goodput }) => `${formatNumber(goodput)}/s`),
    compare(result, '', 'as a share of capacity', ({ goodput }) => formatPercent(goodput / capacityPerSecond)),
  );
  const note = `In time means within ${ON_TIME_MS} ms. Clients give up after ${TIMEOUT_MS / 1000} s.`;
  return formatComparison(rows, [note], [guarded, without]);
}
