// Open-loop load: requests arrive on a schedule, whatever became of the earlier ones, as real users do.
// Latency counts from the planned arrival, so a stall in the target or in the generator cannot hide.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../base/random.ts';
import { type Arrival, type Phase, poissonArrivals } from './arrivals.ts';
import type { Answer } from './connection.ts';
import { type LoadResult, PhaseRecord } from './phase-record.ts';
import { checkPhases, type Client, connectClient, type Target, totalMs } from './plan.ts';
import type { WireRequest } from './request.ts';
import { type Outcome, outcomeOf, TOO_LATE } from './tally.ts';

// A generator that has fallen behind still stops this often to read responses.
const SENDS_PER_TURN = 128;
const POLL_MS = 20;
const PROGRESS_MS = 250;

export interface Progress extends Readonly<Record<Outcome, number>> {
  readonly elapsedMs: number;
  readonly totalMs: number;
}

export interface LoadOptions extends Target {
  /** When a client gives up and closes its connection. Default 1,000. */
  readonly timeoutMs?: number;
  /** The slowest response that counts as goodput. Default 250. */
  readonly onTimeMs?: number;
  /** How often a client tries again, at once, when it is not served. Default 0. */
  readonly retries?: number;
  /** Default 15,000. */
  readonly maxConnections?: number;
  /** Ends the load, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called four times a second, with the totals so far. */
  readonly onProgress?: (progress: Progress) => void;
}

/** Offers one rate. Requests planned in the first `warmupMs`, which comes before `durationMs`, are not counted. */
export async function runLoad(options: LoadOptions & Phase & { readonly warmupMs?: number }): Promise<LoadResult> {
  const { ratePerSecond, durationMs, warmupMs = 0 } = options;
  const results = await runPhases(options, [
    { ratePerSecond, durationMs: warmupMs },
    { ratePerSecond, durationMs },
  ]);
  return results[1]!;
}

/** Offers each phase in turn, over the same connections and with no pause, and gives a result for each. */
export async function runPhases(options: LoadOptions, phases: readonly Phase[]): Promise<LoadResult[]> {
  checkPhases(phases);
  const client = await connectClient(options, options.maxConnections);
  return new Run(client, options, phases).play();
}

class Run {
  readonly #client: Client;
  readonly #options: LoadOptions;
  readonly #phases: readonly Phase[];
  readonly #records: PhaseRecord[];
  readonly #outcomes = { served: 0, refused: 0, failed: 0, timedOut: 0, unsent: 0 };
  readonly #startMs: number;
  #pending = 0;
  #ended = false;

  constructor(client: Client, options: LoadOptions, phases: readonly Phase[]) {
    this.#client = client;
    this.#options = options;
    this.#phases = phases;
    this.#records = phases.map((phase) => new PhaseRecord(phase, client.names, options.onTimeMs ?? 250));
    this.#startMs = performance.now();
  }

  get #elapsedMs(): number {
    return performance.now() - this.#startMs;
  }

  async play(): Promise<LoadResult[]> {
    const { onProgress, seed = 1 } = this.#options;
    const endMs = totalMs(this.#phases);
    const report = (): void => onProgress?.({ ...this.#outcomes, elapsedMs: this.#elapsedMs, totalMs: endMs });
    const reporter = setInterval(report, PROGRESS_MS);
    try {
      let sentThisTurn = 0;
      for (const arrival of poissonArrivals(this.#phases, seededRandom(seed))) {
        if (arrival.atMs > this.#elapsedMs || ++sentThisTurn === SENDS_PER_TURN) {
          await this.#waitUntil(arrival.atMs);
          sentThisTurn = 0;
        }
        this.#arrive(arrival);
      }
      await this.#waitUntil(endMs);
      while (this.#pending > 0) await this.#waitUntil(this.#elapsedMs + POLL_MS);
      return this.#records.map((record) => record.result());
    } finally {
      clearInterval(reporter);
      this.#ended = true;
      this.#client.pool.close('stopped');
    }
  }

  async #waitUntil(atMs: number): Promise<void> {
    do {
      const waitMs = Math.min(Math.ceil(atMs - this.#elapsedMs), POLL_MS);
      await (waitMs > 0 ? sleep(waitMs) : nextTurn());
      this.#options.signal?.throwIfAborted();
    } while (atMs > this.#elapsedMs);
  }

  #arrive({ atMs, phase, position }: Arrival): void {
    const record = this.#records[phase]!;
    const request = this.#client.nextRequest();
    const { timeoutMs = 1000, retries = 0 } = this.#options;
    const latenessMs = this.#elapsedMs - atMs;
    const end = (answer: Answer): void => {
      this.#pending--;
      this.#outcomes[outcomeOf(answer)]++;
      record.record(request.name, position, answer, this.#elapsedMs - atMs);
    };
    this.#pending++;
    record.lateness.record(latenessMs);
    // Dropping these keeps a generator that cannot keep up within its time.
    if (latenessMs > timeoutMs) end(TOO_LATE);
    else this.#attempt(request, request.timeoutMs ?? timeoutMs, retries, end);
  }

  #attempt(request: WireRequest, timeoutMs: number, retries: number, end: (answer: Answer) => void): void {
    this.#client.pool.send(request, timeoutMs, (answer) => {
      if (retries === 0 || this.#ended || outcomeOf(answer) === 'served') end(answer);
      else this.#attempt(request, timeoutMs, retries - 1, end);
    });
  }
}
