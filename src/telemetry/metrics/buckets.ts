import { DURATION_BOUNDS_MS } from '../../engine/snapshot.ts';

export function boundsInSeconds(): number[] {
  return DURATION_BOUNDS_MS.map((boundMs) => boundMs / 1000);
}

export function countOf(buckets: readonly number[]): number {
  return buckets.reduce((sum, count) => sum + count, 0);
}

/** The last bucket has no end, so it is taken to end at twice its start. */
export function rangeMs(bucket: number): [from: number, to: number] {
  const fromMs = DURATION_BOUNDS_MS[bucket - 1] ?? 0;
  return [fromMs, DURATION_BOUNDS_MS[bucket] ?? 2 * fromMs];
}

/** Interpolates within the bucket, as Prometheus does. Undefined when nothing was counted. */
export function quantileMs(buckets: readonly number[], quantile: number): number | undefined {
  let rank = countOf(buckets) * quantile;
  for (const [bucket, count] of buckets.entries()) {
    if (count > 0 && rank <= count) {
      const [fromMs, toMs] = rangeMs(bucket);
      return fromMs + ((toMs - fromMs) * rank) / count;
    }
    rank -= count;
  }
  return undefined;
}
