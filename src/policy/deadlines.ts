// The headers in which proxies and clients say how much time a request has.
import type { RequestFacts } from '../base/request.ts';
import { headerText } from './text.ts';

const GRPC_UNITS_MS: Readonly<Record<string, number>> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };

/** The time left by the timeout headers, which are relative and so immune to clock skew; else Infinity. */
export function timeoutMs(headers: RequestFacts['headers']): number {
  const envoy = headers['x-envoy-expected-rq-timeout-ms'];
  const grpc = headers['grpc-timeout'];
  let leftMs = Infinity;
  // Envoy writes 0 for "no timeout".
  if (typeof envoy === 'string' && /^\d{1,15}$/.test(envoy)) leftMs = Number(envoy) || Infinity;
  if (typeof grpc === 'string' && /^\d{1,8}[HMSmun]$/.test(grpc)) {
    leftMs = Math.min(leftMs, Number.parseInt(grpc, 10) * (GRPC_UNITS_MS[grpc.slice(-1)] ?? Infinity));
  }
  return leftMs;
}

/** X-Request-Start in milliseconds since 1970, or NaN. nginx writes seconds, Heroku milliseconds, Apache microseconds. */
export function requestStartMs(headers: RequestFacts['headers']): number {
  const stamp = Number(
    /^(?:t=)?(\d{10,19}(?:\.\d{1,9})?)(?:$|[ ,])/.exec(headerText(headers['x-request-start']) ?? '')?.[1],
  );
  // The units are a thousandfold apart, so the size of the number tells which it is.
  return stamp < 1e11 ? stamp * 1000 : stamp < 1e14 ? stamp : stamp < 1e17 ? stamp / 1000 : stamp / 1e6;
}

const SKEW_WINDOW_MS = 30_000;

/**
 * Tells queueing from clock skew. The smallest delay seen lately is taken for skew and transit,
 * and only the excess over it counts, so a constant offset of any size reads as no queueing.
 */
export class SkewFilter {
  #least = Infinity;
  #leastBefore = Infinity;
  #windowStart = -Infinity;

  queuedMs(startMs: number, wallNow: number): number {
    const age = Math.abs(wallNow - this.#windowStart);
    if (age >= SKEW_WINDOW_MS) {
      this.#leastBefore = age < 2 * SKEW_WINDOW_MS ? this.#least : Infinity;
      this.#least = Infinity;
      this.#windowStart = wallNow;
    }
    const delayMs = wallNow - startMs;
    this.#least = Math.min(this.#least, delayMs);
    return Math.max(0, delayMs - Math.max(0, Math.min(this.#least, this.#leastBefore)));
  }
}
