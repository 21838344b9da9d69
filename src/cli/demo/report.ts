import { formatNumber, formatPercent, formatTable } from '../format.ts';
import type { LoadResult } from '../load/phase-record.ts';
import type { Counts } from '../load/tally.ts';
import { MIX } from './example.ts';

export const ON_TIME_MS = 250;
export const TIMEOUT_MS = 1000;

export interface DemoResult {
  readonly framework: string;
  readonly capacityPerSecond: number;
  readonly without: LoadResult;
  readonly with: LoadResult;
}

export function formatDemo(result: DemoResult): string {
  const { capacityPerSecond, without, with: guarded } = result;
  const share = (part: (counts: Counts) => number) => (counts: Counts) => formatPercent(part(counts) / counts.offered);
  const measures: Record<string, (counts: Counts) => string> = {
    'served in time': share((counts) => counts.onTime),
    refused: share((counts) => counts.refused),
    'late or unanswered': share((counts) => counts.offered - counts.onTime - counts.refused),
    'p99 of those served': ({ p99Ms }) => (Number.isNaN(p99Ms) ? '-' : `${formatNumber(p99Ms)} ms`),
  };
  const row = (name: string, measure: string, cell: (run: LoadResult) => string): Record<string, string> => {
    return { Class: name, Requests: measure, 'Without Spillway': cell(without), 'With Spillway': cell(guarded) };
  };
  const rows = MIX.flatMap(({ name }) =>
    Object.entries(measures).map(([measure, cell], at) =>
      row(at === 0 ? name : '', measure, (run) => cell(run.kinds[name]!)),
    ),
  );
  rows.push(
    row('all', 'served in time', ({ goodput }) => `${formatNumber(goodput)}/s`),
    row('', 'as a share of capacity', ({ goodput }) => formatPercent(goodput / capacityPerSecond)),
  );
  const bottleneck = guarded.bottleneck ?? without.bottleneck;
  const warnings = bottleneck ? [`${bottleneck} On a busy machine these figures are rough.`] : [];
  const note = `In time means within ${ON_TIME_MS} ms. Clients give up after ${TIMEOUT_MS / 1000} s.`;
  return `\n${[`${formatTable(rows)}\n`, note, ...warnings].join('\n')}`;
}
