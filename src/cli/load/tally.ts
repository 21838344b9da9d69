import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { Answer } from './connection.ts';
import { NO_CONNECTION, TIMEOUT } from './pool.ts';

/** Every request ends as exactly one of these. */
export type Outcome = 'served' | 'refused' | 'failed' | 'timedOut' | 'unsent';

export interface Counts extends Readonly<Record<Outcome, number>> {
  readonly offered: number;
  /** Served within the load's `onTimeMs`. */
  readonly onTime: number;
  /** On-time responses a second. */
  readonly goodput: number;
  /** Served over offered, from 0 to 1. */
  readonly servedShare: number;
  /** Latency of served requests, from their planned arrival. NaN if none was served. */
  readonly p50Ms: number;
  readonly p95Ms: number;
  readonly p99Ms: number;
  /** How often each status or error ended a request. */
  readonly answers: Readonly<Record<string, number>>;
}

/** The answer to a request that the generator reached only after its client would have given up. */
export const TOO_LATE = 'generator too late';
const OWN_FAILURES = new Set([NO_CONNECTION, TOO_LATE, 'EMFILE', 'ENFILE', 'EADDRNOTAVAIL', 'ENOBUFS']);

export function outcomeOf(answer: Answer): Outcome {
  if (typeof answer === 'number')
    return answer < 400 ? 'served' : answer === 429 || answer === 503 ? 'refused' : 'failed';
  return answer === TIMEOUT ? 'timedOut' : OWN_FAILURES.has(answer) ? 'unsent' : 'failed';
}

/** Durations to three digits, in constant memory. */
export class Durations {
  readonly #microseconds: RecordableHistogram = createHistogram({ highest: 2 ** 33 });

  record(ms: number): void {
    this.#microseconds.record(Math.max(1, Math.round(ms * 1000)));
  }

  percentileMs(percent: number): number {
    return this.#microseconds.count === 0 ? NaN : this.#microseconds.percentile(percent) / 1000;
  }
}

export class Tally {
  readonly #onTimeMs: number;
  readonly #latencies = new Durations();
  readonly #answers = new Map<Answer, number>();
  #onTime = 0;

  constructor(onTimeMs: number) {
    this.#onTimeMs = onTimeMs;
  }

  record(answer: Answer, latencyMs: number): void {
    this.#answers.set(answer, (this.#answers.get(answer) ?? 0) + 1);
    if (outcomeOf(answer) !== 'served') return;
    this.#latencies.record(latencyMs);
    if (latencyMs <= this.#onTimeMs) this.#onTime++;
  }

  counts(durationMs: number): Counts {
    const outcomes = { offered: 0, served: 0, refused: 0, failed: 0, timedOut: 0, unsent: 0 };
    for (const [answer, count] of this.#answers) {
      outcomes.offered += count;
      outcomes[outcomeOf(answer)] += count;
    }
    return {
      ...outcomes,
      onTime: this.#onTime,
      goodput: (this.#onTime * 1000) / durationMs,
      servedShare: outcomes.served / outcomes.offered,
      p50Ms: this.#latencies.percentileMs(50),
      p95Ms: this.#latencies.percentileMs(95),
      p99Ms: this.#latencies.percentileMs(99),
      answers: Object.fromEntries(this.#answers),
    };
  }
}
