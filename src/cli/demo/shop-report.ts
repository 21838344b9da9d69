import { formatNumber, formatPercent } from '../format.ts';
import type { LoadResult } from '../load/phase-record.ts';
import type { Counts } from '../load/tally.ts';
import { compare, type Comparison, formatComparison } from './comparison.ts';

export const TIMEOUT_MS = 3000;

export interface ShopRun {
  readonly calm: LoadResult;
  readonly overloaded: LoadResult;
}

export interface ShopResult extends Comparison<ShopRun> {
  readonly capacityPerSecond: number;
  /** What the agent said as the overload ended. */
  readonly sentence: string;
}

const p95 = ({ p95Ms }: Counts): string => (Number.isNaN(p95Ms) ? '-' : `${formatNumber(p95Ms)} ms`);

export function formatShopDemo(result: ShopResult): string {
  const rows = Object.keys(result.with.calm.kinds).flatMap((name) => [
    compare(result, name, 'served', ({ overloaded }) => formatPercent(overloaded.kinds[name]!.servedShare)),
    compare(result, '', 'p95 when calm', ({ calm }) => p95(calm.kinds[name]!)),
    compare(result, '', 'p95 in overload', ({ overloaded }) => p95(overloaded.kinds[name]!)),
  ]);
  const notes = [
    `Spillway said: ${result.sentence}`,
    `Each p95 is of the requests that were served. Clients give up after ${TIMEOUT_MS / 1000} s.`,
  ];
  return formatComparison(rows, notes, [result.with.overloaded, result.without.overloaded]);
}
