import type { Phase } from './arrivals.ts';
import type { Answer } from './connection.ts';
import { type Counts, Durations, outcomeOf, Tally } from './tally.ts';

// Timers alone are a millisecond or two late. Beyond this, the latencies describe the generator.
const MAX_LATENESS_MS = 20;
const MAX_UNSENT_SHARE = 0.001;

/** What became of the requests that were planned in one phase, whenever they ended. */
export interface LoadResult extends Phase, Counts {
  readonly kinds: Readonly<Record<string, Counts>>;
  /**
   * How much slower the fastest response of the last quarter was than that of the first. Slow requests
   * leave this near zero, but a queue that keeps growing delays even the fastest.
   */
  readonly queueGrowthMs: number;
  /** How long after its planned arrival a request was sent. */
  readonly latenessP99Ms: number;
  /** Set, as a sentence, when the generator and not the target limited the load. */
  readonly bottleneck: string | undefined;
}

export class PhaseRecord {
  readonly lateness = new Durations();
  readonly #phase: Phase;
  readonly #all: Tally;
  readonly #kinds: Map<string, Tally>;
  readonly #fastestByQuarterMs = [Infinity, Infinity, Infinity, Infinity];
  #unsentCause: Answer = '';

  constructor(phase: Phase, names: readonly string[], onTimeMs: number) {
    this.#phase = phase;
    this.#all = new Tally(onTimeMs);
    this.#kinds = new Map(names.map((name) => [name, new Tally(onTimeMs)]));
  }

  record(name: string, position: number, answer: Answer, latencyMs: number): void {
    this.#all.record(answer, latencyMs);
    this.#kinds.get(name)!.record(answer, latencyMs);
    const outcome = outcomeOf(answer);
    const quarter = Math.floor(position * 4);
    if (outcome === 'unsent') this.#unsentCause = answer;
    if (outcome === 'served' && latencyMs < this.#fastestByQuarterMs[quarter]!)
      this.#fastestByQuarterMs[quarter] = latencyMs;
  }

  result(): LoadResult {
    const { ratePerSecond, durationMs } = this.#phase;
    const counts = this.#all.counts(durationMs);
    const kinds = Object.fromEntries([...this.#kinds].map(([name, tally]) => [name, tally.counts(durationMs)]));
    const latenessP99Ms = this.lateness.percentileMs(99);
    const growthMs = this.#fastestByQuarterMs[3]! - this.#fastestByQuarterMs[0]!;
    const queueGrowthMs = Number.isFinite(growthMs) ? growthMs : 0;
    let bottleneck: string | undefined;
    if (counts.unsent > counts.offered * MAX_UNSENT_SHARE) {
      bottleneck = `The load generator could not send ${counts.unsent} requests (${this.#unsentCause}).`;
    } else if (latenessP99Ms > MAX_LATENESS_MS) {
      bottleneck = `The load generator fell behind: it sent 1% of requests ${Math.round(latenessP99Ms)} ms late or more.`;
    }
    return { ratePerSecond, durationMs, ...counts, kinds, queueGrowthMs, latenessP99Ms, bottleneck };
  }
}
