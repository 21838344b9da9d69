import type { Reporter } from '../base/reporter.ts';
import type { Claim, Standing } from '../rate/ledger.ts';
import { foregroundClock } from './clock.ts';
import { setImmediate } from './timers.ts';

export interface Route {
  /** The most claims in one `send`. */
  readonly batchSize: number;
  deadlineMs(): number;
  /** Seals the claims and gives their standings, in order. It must settle in the end, however late. */
  send(claims: readonly Claim[]): Promise<readonly (Standing | undefined)[]>;
  failed(error: Error): void;
}

/** Carries the claims of one event-loop turn to a ledger together, and answers each of them within a deadline. */
export class Courier {
  readonly #route: Route;
  readonly #reporter: Reporter;
  #claims: Claim[] = [];
  #overdue = 0;

  constructor(route: Route, reporter: Reporter) {
    this.#route = route;
    this.#reporter = reporter;
  }

  /** A batch is past its deadline and still unanswered. Any other would only queue behind it. */
  get stalled(): boolean {
    return this.#overdue > 0;
  }

  add(claim: Claim): void {
    if (this.#claims.push(claim) === 1) setImmediate(() => this.#flush());
  }

  /** Resolves when `work` ends, however it ends, or at the deadline. */
  bounded(work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => this.#race(work, () => resolve()));
  }

  #flush(): void {
    const claims = this.#claims;
    const { batchSize } = this.#route;
    this.#claims = [];
    for (let start = 0; start < claims.length; start += batchSize) {
      const batch = claims.slice(start, start + batchSize);
      this.#race(this.#route.send(batch), (standings) => {
        for (let index = 0; index < batch.length; index++) batch[index]!.answer(standings?.[index]);
      });
    }
  }

  #race<Result>(work: Promise<Result>, done: (result: Result | undefined) => void): void {
    const deadlineMs = this.#route.deadlineMs();
    let state: 'waiting' | 'overdue' | 'ended' = 'waiting';
    const finish = (result: Result | undefined, error?: Error): void => {
      try {
        if (error) this.#route.failed(error);
        done(result);
      } catch (fault) {
        this.#reporter.fault('shared-limit', fault);
      }
    };
    const expire = (): void => {
      if (state !== 'waiting') return;
      state = 'overdue';
      this.#overdue++;
      finish(undefined, new Error(`no answer within ${Math.round(deadlineMs)} ms`));
    };
    const end = (result: Result | undefined, error?: Error): void => {
      cancel();
      if (state === 'overdue') this.#overdue--;
      else finish(result, error);
      state = 'ended';
    };
    // Timers run before sockets are read. When this process is the slow one, the answer is already there.
    const cancel = foregroundClock.after(deadlineMs, () => setImmediate(expire));
    work.then(end, (error: Error) => end(undefined, error));
  }
}
