// undici reports on a request through a handler, in one of two dialects: that of versions up to 7, and that of 7 on.
import type { Call } from '../../outbound/call.ts';
import { outcomeOfClientError } from '../../outbound/outcome.ts';

export type Handler = { readonly [Name in keyof ObservedHandler]?: ((...values: unknown[]) => unknown) | undefined };

/** Passes everything on, and ends the call at the response's head, so that a body that is never read holds no slot. */
export class ObservedHandler {
  /** undici tells the dialect by whether this exists. */
  readonly onRequestStart: ((this: ObservedHandler, controller: unknown, context: unknown) => unknown) | undefined;
  readonly #handler: Handler;
  readonly #call: Call;

  constructor(handler: Handler, call: Call) {
    this.onRequestStart = handler.onRequestStart && this.#startRequest;
    this.#handler = handler;
    this.#call = call;
  }

  onConnect(abort: unknown, context: unknown): unknown {
    return this.#handler.onConnect!(abort, context);
  }

  onHeaders(status: unknown, headers: unknown, resume: unknown, statusText: unknown): unknown {
    this.#answered(status as number, headers);
    return this.#handler.onHeaders!(status, headers, resume, statusText);
  }

  onUpgrade(status: unknown, headers: unknown, socket: unknown): unknown {
    this.#call.finish('success');
    return this.#handler.onUpgrade!(status, headers, socket);
  }

  onData(chunk: unknown): unknown {
    return this.#handler.onData!(chunk);
  }

  onComplete(trailers: unknown): unknown {
    return this.#handler.onComplete!(trailers);
  }

  onError(error: unknown): void {
    this.#call.finish(outcomeOfClientError(error));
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
    this.#call.finish('success');
    return this.#handler.onRequestUpgrade?.(controller, status, headers, socket);
  }

  onResponseData(controller: unknown, chunk: unknown): unknown {
    return this.#handler.onResponseData?.(controller, chunk);
  }

  onResponseEnd(controller: unknown, trailers: unknown): unknown {
    return this.#handler.onResponseEnd?.(controller, trailers);
  }

  onResponseError(controller: unknown, error: unknown): void {
    this.#call.finish(outcomeOfClientError(error));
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

  #answered(status: number, headers: unknown): void {
    if (status >= 200) this.#call.answered(status, status < 400 ? undefined : retryAfterIn(headers));
  }
}

/** Returns what `dispatch` should: true, because false promises a `drain` event. */
export function failHandler(handler: Handler, error: unknown): true {
  if (handler.onResponseError) handler.onResponseError(null, error);
  else handler.onError?.(error);
  return true;
}

/** Lets a request that waits be aborted. Handlers expect this call more than once, since undici makes it per attempt. */
export function offerAbort(handler: Handler, abort: (reason: unknown) => void): void {
  const withReason = (reason?: unknown): void => abort(reason ?? new DOMException('Request aborted', 'AbortError'));
  if (!handler.onRequestStart) return void handler.onConnect?.(withReason);
  const controller = { aborted: false, paused: false, reason: null, abort: withReason, pause() {}, resume() {} };
  handler.onRequestStart(controller, {});
}

function retryAfterIn(headers: unknown): unknown {
  if (!Array.isArray(headers)) return (headers as Record<string, unknown> | undefined)?.['retry-after'];
  const index = headers.findIndex((name, at) => at % 2 === 0 && String(name).toLowerCase() === 'retry-after');
  return index < 0 ? undefined : headers[index + 1];
}
