import { onAbort } from '../base/abort.ts';
import type { Clock } from '../base/clock.ts';
import { PRIORITIES, rankOf, type Priority } from '../base/priority.ts';
import { ShedError, type Reason } from '../base/refusal.ts';
import { BatchCall, BatchCalls } from './batch-calls.ts';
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
  /**
   * Makes the backend call. `priority` is that of the most important item.
   * If `mustFollow`, the items that the function adds to any batch must name `call` as theirs.
   */
  send(items: Item[], priority: Priority, call: BatchCall, mustFollow: boolean): unknown;
  readonly clock: Clock;
  /** Runs `task` once this turn of the event loop has made its calls. Returns the function that cancels it. */
  soon(task: () => void): () => void;
}

interface Entry<Item, Result> extends Ranked<Entry<Item, Result>> {
  readonly sequence: number;
  readonly item: Item;
  readonly from: BatchCall | undefined;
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
  /** Items that a running call of this same batch waits for. They go first, and may borrow its slot. */
  readonly #nested = new RankedQueue<Entry<Item, Result>>();
  readonly #calls = new BatchCalls(() => this.#advance());
  readonly #flushes = new Set<Flush>();
  #sequence = 0;
  #unfinished = 0;
  #hasNested = false;
  /** The backlog has waited enough, and goes as soon as there is room, full batch or not. */
  #due = false;
  #cancelWait: (() => void) | undefined;
  #closed = false;

  constructor(settings: BatchSettings, dependencies: BatchDependencies<Item>) {
    this.#settings = settings;
    this.#dependencies = dependencies;
  }

  get pending(): number {
    return this.#backlog.length + this.#nested.length;
  }

  /** `caller` is the batch call, if any, whose function adds the item. */
  add(item: Item, priority: Priority, signal?: AbortSignal, caller?: BatchCall): Promise<Result> {
    if (signal?.aborted) return Promise.reject(signal.reason);
    const from = caller?.running ? caller : undefined;
    const nested = from !== undefined && this.#calls.leadsTo(from.owner);
    // What was accepted before the close cannot end without its nested items.
    if (this.#closed && !nested) return Promise.reject(this.#refusal('closing'));
    const queue = nested ? this.#nested : this.#backlog;
    const rank = rankOf(priority);
    if (queue.length >= this.#settings.maxPending && !this.#displaceBelow(queue, rank)) {
      return Promise.reject(this.#refusal('queue-full'));
    }
    this.#hasNested ||= nested;
    return new Promise((resolve, reject) => {
      const entry: Entry<Item, Result> = {
        item,
        from,
        resolve,
        reject,
        rank,
        sequence: ++this.#sequence,
        link: undefined,
        ignoreAbort: undefined,
      };
      if (signal) entry.ignoreAbort = onAbort(signal, () => this.#withdraw(queue, entry, signal.reason));
      this.#unfinished++;
      queue.push(entry);
      from?.countItems(this.#calls, 1);
      this.#advance();
      if (from && from.owner !== this.#calls) from.owner.onWait();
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
    const nested = this.#nested;
    const calls = this.#calls;
    const full = Math.min(maxSize, maxPending);
    while (this.pending >= (this.#due ? 1 : full)) {
      const hasSlot = calls.running.size < maxConcurrency;
      if (!hasSlot && (nested.length < (this.#due ? 1 : full) || calls.working >= maxConcurrency)) break;
      const first = nested.take(maxSize);
      // A borrowed slot takes no new work, or each call would make room for one more.
      const entries = hasSlot ? first.concat(backlog.take(maxSize - first.length)) : first;
      if (this.pending === 0) this.#forgetWait();
      void this.#send(entries);
    }
    if (this.pending > 0 && !this.#due) this.#cancelWait ??= this.#startWait();
  }

  #startWait(): () => void {
    const { adaptive, maxWaitMs } = this.#settings;
    const end = (): void => this.#endWait();
    return maxWaitMs === 0 || (adaptive && this.#calls.working === 0)
      ? this.#dependencies.soon(end)
      : this.#dependencies.clock.after(maxWaitMs, end);
  }

  #endWait(): void {
    this.#forgetWait();
    this.#due = this.pending > 0;
    this.#advance();
  }

  #forgetWait(): void {
    this.#cancelWait?.();
    this.#cancelWait = undefined;
    this.#due = false;
  }

  async #send(entries: Entry<Item, Result>[]): Promise<void> {
    const { running } = this.#calls;
    const call = new BatchCall(this.#calls);
    running.add(call);
    let rank = entries[0]!.rank;
    if (this.#hasNested) for (const entry of entries) rank = Math.min(rank, entry.rank);
    if (this.#hasNested || rank !== entries.at(-1)!.rank) entries.sort((a, b) => a.sequence - b.sequence);
    const items = entries.map((entry) => entry.item);
    try {
      deliverResults(this.#settings.name, entries, await this.#call(items, PRIORITIES[rank]!, call));
    } catch (error) {
      for (const entry of entries) entry.reject(error);
    }
    for (const entry of entries) this.#finish(entry);
    running.delete(call);
    if (this.#settings.adaptive && running.size === 0) this.#endWait();
    else this.#advance();
  }

  /** A synchronous throw becomes a rejection, so a long backlog of failing batches cannot overflow the stack. */
  #call(items: Item[], priority: Priority, call: BatchCall): unknown {
    // Following a call slows promises on Node 20 and 22. Following the one in the last slot is enough to keep moving.
    const mustFollow = this.#hasNested || this.#closed || this.#calls.running.size >= this.#settings.maxConcurrency;
    try {
      return this.#dependencies.send(items, priority, call, mustFollow);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #displaceBelow(queue: RankedQueue<Entry<Item, Result>>, rank: number): boolean {
    const entry = queue.lastBelow(rank);
    if (!entry) return false;
    this.#withdraw(queue, entry, this.#refusal('queue-full'));
    return true;
  }

  /** An item that is already with the backend stays there: only its caller stops waiting. */
  #withdraw(queue: RankedQueue<Entry<Item, Result>>, entry: Entry<Item, Result>, error: unknown): void {
    entry.reject(error);
    if (!queue.remove(entry)) return;
    if (this.pending === 0) this.#forgetWait();
    this.#finish(entry);
  }

  #finish(entry: Entry<Item, Result>): void {
    entry.ignoreAbort?.();
    entry.from?.countItems(this.#calls, -1);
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
