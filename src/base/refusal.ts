/** Every cause for which work is refused, with the sentence that clients and operators read. */
export const REASONS = {
  'event-loop': 'The event loop has more work than it can do in time.',
  cpu: 'CPU use is at its target.',
  memory: 'Memory use is at its target.',
  saturated: 'A resource that this work needs is saturated.',
  'max-concurrency': 'This work is at its concurrency limit.',
  abandoned: 'Too much earlier work is still running after its callers gave up.',
  'queue-full': 'The queue is full.',
  deadline: 'The deadline passed before the work could start.',
  'client-left': 'The client left before the work could start.',
  closing: 'The service is shutting down.',
  'max-connections': 'The service has as many open connections as it allows.',
  'max-connections-per-address': 'This address has as many open connections as it may.',
  'rate-limit': 'The rate limit is spent.',
  'limiter-unavailable': 'The shared rate limit cannot be checked.',
  throttled: 'The host is refusing calls, so fewer are sent.',
  'breaker-open': 'The circuit breaker is open.',
} as const;
export type Reason = keyof typeof REASONS;

export interface Refusal {
  readonly reason: Reason;
  readonly retryAfterMs: number;
  /** The name of the rate limit that refused, if one did. */
  readonly limit?: string | undefined;
}

/** Thrown, or given as a `cause`, when work is refused before it starts. */
export class ShedError extends Error {
  override readonly name = 'ShedError';
  readonly code = 'ERR_SPILLWAY_SHED';
  readonly reason: Reason;
  readonly retryAfterMs: number;
  /** Express, Fastify and Koa answer an uncaught error with this status. */
  readonly statusCode: number;
  readonly status: number;
  /** They add these to the answer too. */
  readonly headers: Record<string, string>;

  /** `subject` names the guard, host or batch that refused. */
  constructor(subject: string, refusal: Refusal) {
    super(`${subject} was refused. ${REASONS[refusal.reason]}`);
    this.reason = refusal.reason;
    this.retryAfterMs = refusal.retryAfterMs;
    this.status = this.statusCode = statusOf(refusal);
    this.headers = { 'retry-after': retryAfterHeader(refusal) };
  }
}

export function retryAfterHeader({ retryAfterMs }: Refusal): string {
  return String(Math.max(1, Math.ceil(Math.min(retryAfterMs, Number.MAX_SAFE_INTEGER) / 1000)));
}

export function statusOf(refusal: Refusal): 429 | 503 {
  return refusal.reason === 'rate-limit' ? 429 : 503;
}
