import { type Priority, rankOf } from '../base/priority.ts';
import type { Refusal } from '../base/refusal.ts';
import type { Admission } from './admission.ts';
import { Permit } from './permit.ts';
import type { Transport } from './transport.ts';

type Listener = (refusal: Refusal | undefined) => void;

/**
 * A request whose class the app names once it is running. Its first permit takes it as far as `admit()`. A second, of
 * that class, then waits for all that the route needs. Only the last of them is counted.
 */
export class Deferral {
  priority: Priority = 'normal';
  degraded = false;
  readonly #admission: Admission;
  readonly #first: Permit;
  #second: Permit | undefined = undefined;
  #refusal: Refusal | undefined = undefined;
  readonly #listeners: Listener[] = [];

  constructor(admission: Admission, first: Permit) {
    this.#admission = admission;
    this.#first = first;
  }

  /** Calls that are made before the decision share it, at the most important of their classes. Later ones repeat it. */
  admit(priority: Priority, caller: string | undefined, now: number, listener: Listener): void {
    const [first, waiting] = [this.#first, this.#second];
    if (!first.running || (waiting && !waiting.waiting)) return listener(this.#refusal);
    this.#listeners.push(listener);
    const rank = rankOf(priority);
    if (waiting && waiting.rank <= rank) return;
    if (waiting) this.#admission.withdraw(waiting, now);
    else this.#admission.handOver(first, now);

    const { exchange, route, request, rules, deadlineAt, usage, arrivedAt } = first;
    const terms = { priority, rank, degraded: false, deadlineAt, claim: undefined, usage };
    const work = { exchange, transport: this.#transport(), route, request, rules, terms };
    const second = (this.#second = new Permit(this.#admission, work, arrivedAt));
    second.first = first;
    second.usage = usage;
    second.caller = caller ?? waiting?.caller ?? first.caller;
    this.priority = priority;
    if (this.#admission.arrive(second, now)) this.#admission.run(second);
  }

  #decided(refusal: Refusal | undefined): void {
    this.#refusal = refusal;
    this.degraded = this.#second!.degraded;
    for (const listener of this.#listeners.splice(0)) listener(refusal);
  }

  /** The handler awaits the decision, so a client that leaves must not end the wait in silence. */
  #transport(): Transport<unknown> {
    const { transport } = this.#first;
    return {
      start: () => this.#decided(undefined),
      refuse: (_exchange, _terms, refusal) => this.#decided(refusal),
      progress: (exchange) => (this.#second!.waiting ? 'working' : transport.progress(exchange)),
      gaveUp: (exchange) =>
        transport.progress(exchange) === 'gone' ||
        (this.#second!.queuedAt?.queue.overloaded === true && transport.gaveUp?.(exchange) === true),
      watch: (exchange, permit) => transport.watch(exchange, permit),
    };
  }
}
