// undici reports on a request through a handler, in one of two dialects: that of versions up to 7, and that of 7 on.
import type { Call } from '../outbound/call.ts';
import { outcomeOfClientError } from '../outbound/outcome.ts';

type Method = (...values: unknown[]) => unknown;
type Name =
  | (typeof PASSED_ON)[number]
  | 'onHeaders'
  | 'onUpgrade'
  | 'onError'
  | 'onResponseStart'
  | 'onRequestUpgrade'
  | 'onResponseError';
export type Handler = { [name in Name]?: Method | undefined };

const PASSED_ON = [
  'onConnect',
  'onData',
  'onComplete',
  'onRequestStart',
  'onResponseData',
  'onResponseEnd',
  'onBodySent',
  'onRequestSent',
  'onResponseStarted',
] as const;

/**
 * A handler with exactly the methods of `handler`, since undici tells the dialect by them. It ends the call at
 * the response's head, so a body that is never read holds no slot.
 */
export function observeHandler(handler: Handler, call: Call): Handler {
  const answered = (status: unknown, headers: unknown): void => {
    if ((status as number) < 200 && status !== 101) return;
    call.answered(status as number, (status as number) < 400 ? undefined : retryAfterIn(headers));
  };
  const failed = (error: unknown): void => call.finish(outcomeOfClientError(error));
  const observed: Handler = {};
  const tap = (name: Name, listen: Method): void => {
    const method = handler[name];
    if (!method) return;
    observed[name] = (...values) => {
      listen(...values);
      return method.apply(handler, values);
    };
  };
  for (const name of PASSED_ON) if (handler[name]) observed[name] = handler[name].bind(handler);
  tap('onHeaders', answered);
  tap('onUpgrade', answered);
  tap('onError', failed);
  if (handler.onRequestStart || handler.onResponseError || handler.onRequestUpgrade) {
    const answeredWithController: Method = (_, status, headers) => answered(status, headers);
    tap('onResponseStart', answeredWithController);
    tap('onRequestUpgrade', answeredWithController);
    tap('onResponseError', (_, error) => failed(error));
    // It is optional in this dialect.
    if (handler.onRequestStart) observed.onResponseStart ??= answeredWithController;
  }
  return observed;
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
