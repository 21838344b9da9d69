import type { Priority } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import { DURATION_BOUNDS_MS, type TrafficSnapshot } from './snapshot.ts';

function countIn(buckets: number[], ms: number, count: number): void {
  let index = 0;
  while (index < DURATION_BOUNDS_MS.length && ms > DURATION_BOUNDS_MS[index]!) index++;
  buckets[index]! += count;
}

const emptyBuckets = (): number[] => [0, ...DURATION_BOUNDS_MS.map(() => 0)];

/** The counts for one route in one class. */
export class Tally {
  offered = 0;
  admitted = 0;
  degraded = 0;
  #delayed = 0;
  #completed = 0;
  #waitMs = 0;
  #latencyMs = 0;
  readonly #waitBuckets = emptyBuckets();
  readonly #latencyBuckets = emptyBuckets();
  readonly #refused: Partial<Record<Reason, number>> = {};
  readonly #shadowRefused: Partial<Record<Reason, number>> = {};

  delay(waitMs: number): void {
    this.#delayed++;
    this.#waitMs += waitMs;
    countIn(this.#waitBuckets, waitMs, 1);
  }

  /** Work that was admitted without a permit. */
  pass(count: number): void {
    this.offered += count;
    this.admitted += count;
  }

  complete(latencyMs: number, count = 1): void {
    this.#completed += count;
    this.#latencyMs += count * latencyMs;
    countIn(this.#latencyBuckets, latencyMs, count);
  }

  refuse(reason: Reason, shadow: boolean): void {
    const counts = shadow ? this.#shadowRefused : this.#refused;
    counts[reason] = (counts[reason] ?? 0) + 1;
  }

  snapshot(route: string, kind: TrafficSnapshot['kind'], priority: Priority): TrafficSnapshot {
    return {
      route,
      kind,
      priority,
      offered: this.offered,
      admitted: this.admitted,
      delayed: this.#delayed,
      degraded: this.degraded,
      refused: { ...this.#refused },
      shadowRefused: { ...this.#shadowRefused },
      completed: this.#completed,
      waitMs: this.#waitMs,
      latencyMs: this.#latencyMs,
      waitBuckets: [...this.#waitBuckets],
      latencyBuckets: [...this.#latencyBuckets],
    };
  }
}
