// undici reports on a request through a handler, in one of two dialects: that of versions up to 7, and that of 7 on.
import { outcomeOfAbort, outcomeOfClientError } from '../../outbound/outcome.ts';
import type { Passage } from './passage.ts';

export type Handler = { readonly [Name in keyof ObservedHandler]?: ((...values: unknown[]) => unknown) | undefined };

/** Passes everything on, and first tells the passage how the request is doing. */
export class ObservedHandler {
  /** undici tells the dialect by whether this exists. */
  readonly onRequestStart: ((this: ObservedHandler, controller: unknown, context: unknown) => unknown) | undefined;
  readonly #handler: Handler;
  readonly #passage: Passage;

  constructor(handler: Handler, passage: Passage) {
    this.onRequestStart = handler.onRequestStart && this.#startRequest;
    this.#handler = handler;
    this.#passage = passage;
  }

  onConnect(abort: unknown, context: unknown): unknown {
    const noteAbort = (reason: unknown): unknown => {
      this.#passage.failed(outcomeOfAbort(reason));
      return (abort as (reason: unknown) => unknown)(reason);
    };
    return this.#handler.onConnect!(noteAbort, context);
  }

  onHeaders(status: unknown, headers: unknown, resume: unknown, statusText: unknown): unknown {
    this.#answered(status as number, headers);
    return this.#handler.onHeaders!(status, headers, resume, statusText);
  }

  onUpgrade(status: unknown, headers: unknown, socket: unknown): unknown {
    this.#passage.upgraded();
    return this.#handler.onUpgrade!(status, headers, socket);
  }

  onData(chunk: unknown): unknown {
    return this.#handler.onData!(chunk);
  }

  onComplete(trailers: unknown): unknown {
    this.#passage.completed();
    return this.#handler.onComplete!(trailers);
  }

  onError(error: unknown): void {
    this.#failed(error, false);
    if (this.#handler.onError) this.#handler.onError(error);
    else this.#handler.onResponseError!(null, error);
  }

  #startRequest(controller: unknown, context: unknown): unknown {
    return this.#handler.onRequestStart!(controller, context);
  }

  onResponseStart(controller: unknown, status: unknown, headers: unknown, statusText: unknown): unknown {
    this.#answered(status as number, headers);
    return this.#handler.onResponseStart?.(controller, status, headers, statusText);
  }

  onRequestUpgrade(controller: unknown, status: unknown, headers: unknown, socket: unknown): unknown {
    this.#passage.upgraded();
    return this.#handler.onRequestUpgrade?.(controller, status, headers, socket);
  }

  onResponseData(controller: unknown, chunk: unknown): unknown {
    return this.#handler.onResponseData?.(controller, chunk);
  }

  onResponseEnd(controller: unknown, trailers: unknown): unknown {
    this.#passage.completed();
    return this.#handler.onResponseEnd?.(controller, trailers);
  }

  onResponseError(controller: unknown, error: unknown): void {
    this.#failed(error, (controller as { aborted?: boolean } | null)?.aborted === true);
    if (this.#handler.onResponseError) this.#handler.onResponseError(controller, error);
    else this.#handler.onError!(error);
  }

  onBodySent(...values: unknown[]): unknown {
    return this.#handler.onBodySent?.(...values);
  }

  onRequestSent(): unknown {
    return this.#handler.onRequestSent?.();
  }

  onResponseStarted(): unknown {
    return this.#handler.onResponseStarted?.();
  }

  #failed(error: unknown, aborted: boolean): void {
    this.#passage.failed(aborted ? outcomeOfAbort(error) : outcomeOfClientError(error));
  }

  #answered(status: number, headers: unknown): void {
    if (status >= 200) this.#passage.answered(status, status < 400 ? undefined : retryAfterIn(headers));
  }
}

/** A handler that lacks a method is left for undici to refuse, which it could not do behind a complete one. */
export function isComplete(handler: Handler | undefined, isUpgrade: boolean): boolean {
  if (typeof handler !== 'object' || handler === null) return false;
  if (handler.onRequestStart) return typeof (handler.onResponseError ?? handler.onError) === 'function';
  if (typeof handler.onConnect !== 'function' || typeof handler.onError !== 'function') return false;
  if (isUpgrade) return typeof handler.onUpgrade === 'function';
  return (
    typeof handler.onHeaders === 'function' &&
    typeof handler.onData === 'function' &&
    typeof handler.onComplete === 'function'
  );
}

export function failHandler(handler: Handler, error: unknown, controller: object | null = null): void {
  if (handler.onResponseError) handler.onResponseError(controller, error);
  else handler.onError?.(error);
}

/**
 * Lets a request that waits be aborted. Handlers expect this call more than once, since undici makes it per attempt.
 * `stopWaiting` gives false once the request has started.
 */
export function offerAbort(handler: Handler, stopWaiting: (reason: unknown) => boolean): void {
  const controller = { aborted: false, paused: false, reason: null as unknown, abort, pause() {}, resume() {} };
  function abort(given?: unknown): void {
    const reason =
      given ?? Object.assign(new Error('Request aborted'), { name: 'AbortError', code: 'UND_ERR_ABORTED' });
    if (stopWaiting(reason)) failHandler(handler, reason, Object.assign(controller, { aborted: true, reason }));
  }
  try {
    if (handler.onRequestStart) handler.onRequestStart(controller, {});
    else handler.onConnect!(abort);
  } catch (error) {
    abort(error);
  }
}

function retryAfterIn(headers: unknown): unknown {
  if (!Array.isArray(headers)) return (headers as Record<string, unknown> | undefined)?.['retry-after'];
  const index = headers.findIndex((name, at) => at % 2 === 0 && String(name).toLowerCase() === 'retry-after');
  return index < 0 ? undefined : headers[index + 1];
}
