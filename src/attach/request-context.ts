import type { EventEmitter } from 'node:events';
import type { Priority } from '../base/priority.ts';
import type { Engine } from '../engine/engine.ts';
import type { Terms } from '../engine/transport.ts';
import { backgroundClock } from '../platform/clock.ts';
import { type WorkContext, workContext } from '../platform/context.ts';

/** A response or a stream: it emits `close` when the exchange is over, in whatever way. */
export interface Closable {
  readonly destroyed: boolean;
  readonly writableEnded: boolean;
  once(event: 'close', listener: () => void): unknown;
}

/** What every transport needs of the agent. */
export interface Attachment {
  readonly engine: Engine;
  /** Whether the app has imported the package, and so may call `current()` at any time. */
  readonly appReadsContext: boolean;
}

/** Without a reader, or anything but the defaults to pass on to outgoing calls, a context would be pure cost. */
export function needsContext({ engine, appReadsContext }: Attachment, work: Terms): boolean {
  if (appReadsContext || work.usage) return true;
  return (work.priority !== 'normal' || work.deadlineAt !== Infinity) && engine.policy.outbound.length > 0;
}

/** A body arrives in events from the connection, outside any context, and many handlers begin their work there. */
export function emitWithin(context: WorkContext, emitter: EventEmitter): void {
  const { emit } = emitter;
  emitter.emit = (...args) => workContext.run(context, Reflect.apply, emit, emitter, args) as boolean;
}

export class RequestContext implements WorkContext {
  readonly usage: Terms['usage'];
  readonly deferral: Terms['deferral'];
  readonly #priority: Priority;
  readonly #degraded: boolean;
  readonly #expiresAt: number;
  readonly #closable: Closable;
  #controller: AbortController | undefined = undefined;

  constructor(work: Terms, closable: Closable) {
    this.#priority = work.priority;
    this.#degraded = work.degraded;
    this.deferral = work.deferral;
    this.usage = work.usage;
    this.#expiresAt = work.deadlineAt;
    this.#closable = closable;
  }

  get priority(): Priority {
    return this.deferral?.priority ?? this.#priority;
  }

  get degraded(): boolean {
    return this.#degraded || this.deferral?.degraded === true;
  }

  /** Timers and pools that an app starts inside a request inherit its context, and must outlive its deadline. */
  get deadlineAt(): number {
    return this.#closable.writableEnded ? Infinity : this.#expiresAt;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= this.#watch()).signal;
  }

  #watch(): AbortController {
    const closable = this.#closable;
    const controller = new AbortController();
    const expire = (): void => controller.abort(new DOMException('The deadline passed.', 'TimeoutError'));
    const leftMs = this.deadlineAt - backgroundClock.now();
    // Work that goes on after a complete answer was not abandoned.
    if (closable.writableEnded) return controller;
    if (leftMs <= 0) expire();
    const cancel = leftMs === Infinity ? undefined : backgroundClock.after(leftMs, expire);
    const close = (): void => {
      cancel?.();
      if (!closable.writableEnded) controller.abort(new DOMException('The client left.', 'AbortError'));
    };
    if (closable.destroyed) close();
    else closable.once('close', close);
    return controller;
  }
}
