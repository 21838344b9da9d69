import { onAbort } from '../base/abort.ts';
import type { Clock } from '../base/clock.ts';
import { PRIORITIES, rankOf, type Priority } from '../base/priority.ts';
import { ShedError, type Reason } from '../base/refusal.ts';
import { deliverResults } from './batch-results.ts';
import { RankedQueue, type Ranked } from './ranked-queue.ts';

export interface BatchSettings {
  readonly name: string;
  readonly maxSize: number;
  readonly maxWaitMs: number;
  readonly maxPending: number;
  readonly maxConcurrency: number;
  readonly adaptive: boolean;
}

export interface BatchDependencies<Item> {
  /** Makes the backend call. `priority` is that of the most important item. */
  send(items: Item[], priority: Priority): unknown;
  readonly clock: Clock;
  /** Runs `task` once this turn of the event loop has made its calls. Returns the function that cancels it. */
  soon(task: () => void): () => void;
}

interface Entry<Item, Result> extends Ranked<Entry<Item, Result>> {
  readonly sequence: number;
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
  ignoreAbort: (() => void) | undefined;
}

interface Flush {
  readonly lastSequence: number;
  unfinished: number;
  readonly resolve: () => void;
}

/** Every item that is accepted leaves the backlog exactly once: in one batch, by abort, or displaced with an error. */
export class Batcher<Item, Result> {
  readonly #settings: BatchSettings;
  readonly #dependencies: BatchDependencies<Item>;
  readonly #backlog = new RankedQueue<Entry<Item, Result>>();
  readonly #flushes = new Set<Flush>();
  #sequence = 0;
  #unfinished = 0;
  #batchesInFlight = 0;
  /** The backlog has waited enough, and goes as soon as there is room, full batch or not. */
  #due = false;
  #cancelWait: (() => void) | undefined;
  #closed = false;

  constructor(settings: BatchSettings, dependencies: BatchDependencies<Item>) {
    this.#settings = settings;
    this.#dependencies = dependencies;
  }

  get pending(): number {
    return this.#backlog.length;
  }

  add(item: Item, priority: Priority, signal?: AbortSignal): Promise<Result> {
    if (signal?.aborted) return Promise.reject(signal.reason);
    if (this.#closed) return Promise.reject(this.#refusal('closing'));
    const rank = rankOf(priority);
    if (this.#backlog.length >= this.#settings.maxPending && !this.#displaceBelow(rank)) {
      return Promise.reject(this.#refusal('queue-full'));
    }
    return new Promise((resolve, reject) => {
      const entry: Entry<Item, Result> = {
        item,
        resolve,
        reject,
        rank,
        sequence: ++this.#sequence,
        link: undefined,
        ignoreAbort: undefined,
      };
      if (signal) entry.ignoreAbort = onAbort(signal, () => this.#withdraw(entry, signal.reason));
      this.#unfinished++;
      this.#backlog.push(entry);
      this.#advance();
    });
  }

  /** Resolves once every item added so far has its outcome. */
  flush(): Promise<void> {
    if (this.#unfinished === 0) return Promise.resolve();
    return new Promise((resolve) => {
      this.#flushes.add({ lastSequence: this.#sequence, unfinished: this.#unfinished, resolve });
      this.#endWait();
    });
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.flush();
  }

  #advance(): void {
    const { maxSize, maxPending, maxConcurrency } = this.#settings;
    const backlog = this.#backlog;
    const full = Math.min(maxSize, maxPending);
    while (this.#batchesInFlight < maxConcurrency && backlog.length >= (this.#due ? 1 : full)) {
      const entries = backlog.take(maxSize);
      if (backlog.length === 0) this.#forgetWait();
      void this.#send(entries);
    }
    if (backlog.length > 0 && !this.#due) this.#cancelWait ??= this.#startWait();
  }

  #startWait(): () => void {
    const { adaptive, maxWaitMs } = this.#settings;
    const end = (): void => this.#endWait();
    return maxWaitMs === 0 || (adaptive && this.#batchesInFlight === 0)
      ? this.#dependencies.soon(end)
      : this.#dependencies.clock.after(maxWaitMs, end);
  }

  #endWait(): void {
    this.#forgetWait();
    this.#due = this.#backlog.length > 0;
    this.#advance();
  }

  #forgetWait(): void {
    this.#cancelWait?.();
    this.#cancelWait = undefined;
    this.#due = false;
  }

  async #send(entries: Entry<Item, Result>[]): Promise<void> {
    this.#batchesInFlight++;
    const { rank } = entries[0]!;
    if (rank !== entries.at(-1)!.rank) entries.sort((a, b) => a.sequence - b.sequence);
    const items = entries.map((entry) => entry.item);
    try {
      deliverResults(this.#settings.name, entries, await this.#call(items, PRIORITIES[rank]!));
    } catch (error) {
      for (const entry of entries) entry.reject(error);
    }
    for (const entry of entries) this.#finish(entry);
    this.#batchesInFlight--;
    if (this.#settings.adaptive && this.#batchesInFlight === 0) this.#endWait();
    else this.#advance();
  }

  /** A synchronous throw becomes a rejection, so a long backlog of failing batches cannot overflow the stack. */
  #call(items: Item[], priority: Priority): unknown {
    try {
      return this.#dependencies.send(items, priority);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #displaceBelow(rank: number): boolean {
    const entry = this.#backlog.lastBelow(rank);
    if (!entry) return false;
    this.#withdraw(entry, this.#refusal('queue-full'));
    return true;
  }

  /** An item that is already with the backend stays there: only its caller stops waiting. */
  #withdraw(entry: Entry<Item, Result>, error: unknown): void {
    entry.reject(error);
    if (!this.#backlog.remove(entry)) return;
    if (this.#backlog.length === 0) this.#forgetWait();
    this.#finish(entry);
  }

  #finish(entry: Entry<Item, Result>): void {
    entry.ignoreAbort?.();
    this.#unfinished--;
    if (this.#flushes.size === 0) return;
    for (const flush of this.#flushes) {
      if (entry.sequence > flush.lastSequence || --flush.unfinished > 0) continue;
      this.#flushes.delete(flush);
      flush.resolve();
    }
  }

  #refusal(reason: Reason): ShedError {
    return new ShedError(`A call to ${this.#settings.name}`, { reason, retryAfterMs: this.#settings.maxWaitMs });
  }
}
