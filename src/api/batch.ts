import { PRIORITIES, parsePriority, type Priority } from '../base/priority.ts';
import type { BatchCall } from '../outbound/batch-calls.ts';
import { Batcher, type BatchSettings } from '../outbound/batcher.ts';
import { foregroundClock } from '../platform/clock.ts';
import { workContext } from '../platform/context.ts';
import { detachedContext } from './context.ts';

export interface BatchOptions {
  /** The most items in one backend call. Default 100. */
  readonly maxSize?: number | undefined;
  /** How long an item waits for others to join it. Default 10. With 0, the calls of one event-loop turn go together. */
  readonly maxWaitMs?: number | undefined;
  /** Wait for others only while an earlier batch is running, so that light traffic is not delayed. Default false. */
  readonly adaptive?: boolean | undefined;
  /** The most backend calls at once. Default 10. */
  readonly maxConcurrency?: number | undefined;
  /** The most items that wait to be sent. Past it the least important one is refused. Default 100,000. */
  readonly maxPending?: number | undefined;
  /** Names the batch in errors. Default: the function's name. */
  readonly name?: string | undefined;
}

export interface BatchCallOptions {
  /** Default: the priority of the current request or `withPriority` block. */
  readonly priority?: Priority | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Batched<Item, Result> {
  (item: Item, options?: BatchCallOptions): Promise<Result>;
  /** The number of items that wait to be sent. */
  readonly pending: number;
  /** Sends what is waiting, and resolves once every item added so far has its outcome. */
  flush(): Promise<void>;
  /** Flushes, and refuses later items. */
  close(): Promise<void>;
}

type Awaitable<Value> = Value | PromiseLike<Value>;

/** The batch call that code runs in, where that is followed. */
const callContext = new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<BatchCall>();

/**
 * Turns a function of many items into a function of one, whose calls are collected and sent together.
 * `sendAll` returns a result for each item, in order, or nothing. An Error in a slot fails only that item's caller.
 */
export function batch<Item, Result>(
  sendAll: (items: Item[]) => Awaitable<readonly (Result | Error)[]>,
  options?: BatchOptions,
): Batched<Item, Exclude<Result, Error>>;
export function batch<Item>(sendAll: (items: Item[]) => Awaitable<void>, options?: BatchOptions): Batched<Item, void>;
export function batch<Item>(sendAll: (items: Item[]) => unknown, options: BatchOptions = {}): Batched<Item, unknown> {
  if (typeof sendAll !== 'function') throw new TypeError('batch() takes a function that handles an array of items.');
  const batcher = new Batcher<Item, unknown>(settingsOf(options, sendAll.name), {
    send(items, priority, call, mustFollow) {
      const send = (): unknown => onBehalfOfAll(priority, () => sendAll(items));
      return mustFollow || callContext.getStore() ? callContext.run(call, send) : send();
    },
    clock: foregroundClock,
    soon(task) {
      const immediate = setImmediate(task);
      return () => clearImmediate(immediate);
    },
  });

  function add(item: Item, call?: BatchCallOptions): Promise<unknown> {
    const given = call?.priority;
    const priority = given === undefined ? (workContext.getStore()?.priority ?? 'normal') : parsePriority(given);
    if (priority) return batcher.add(item, priority, call?.signal, callContext.getStore());
    return Promise.reject(new TypeError(`The priority "${String(given)}" is not one of ${PRIORITIES.join(', ')}.`));
  }
  return Object.defineProperties(add, {
    pending: { get: () => batcher.pending },
    flush: { value: () => batcher.flush() },
    close: { value: () => batcher.close() },
  }) as Batched<Item, unknown>;
}

/** A batch must not inherit the class, deadline or signal of whichever caller happened to fill it. */
function onBehalfOfAll(priority: Priority, send: () => unknown): unknown {
  if (priority === 'normal' && !workContext.getStore()) return send();
  return workContext.run(detachedContext(priority), send);
}

function settingsOf(options: BatchOptions, functionName: string): BatchSettings {
  if (typeof options !== 'object' || options === null) throw new TypeError('batch() takes its options as an object.');
  const { maxSize = 100, maxWaitMs = 10, maxPending = 100_000, maxConcurrency = 10, adaptive = false } = options;
  const name = `batch ${options.name ?? functionName}`.trim();
  const settings = { name, maxSize, maxWaitMs, maxPending, maxConcurrency, adaptive };

  const unknown = Object.keys(options).find((key) => !Object.hasOwn(settings, key));
  if (unknown) throw new TypeError(`batch() has no option "${unknown}". It has ${Object.keys(settings).join(', ')}.`);
  for (const [key, value] of Object.entries({ maxSize, maxPending, maxConcurrency })) {
    if (Number.isInteger(value) && value >= 1) continue;
    throw new RangeError(`batch(): ${key} must be a whole number from 1 up, not ${shown(value)}.`);
  }
  if (!Number.isFinite(maxWaitMs) || maxWaitMs < 0) {
    throw new RangeError(`batch(): maxWaitMs must be a number of milliseconds from 0 up, not ${shown(maxWaitMs)}.`);
  }
  if (typeof adaptive !== 'boolean') {
    throw new TypeError(`batch(): adaptive must be true or false, not ${shown(adaptive)}.`);
  }
  return settings;
}

function shown(value: unknown): string {
  return process.getBuiltinModule('node:util').inspect(value);
}
