// The gRPC protocol over HTTP/2, whichever library serves it.
import type { OutgoingHttpHeaders } from 'node:http2';
import { REASONS, type Refusal } from '../../base/refusal.ts';
import type { RequestFacts } from '../../base/request.ts';
import type { Ending } from '../../engine/transport.ts';
import { timeoutMs } from '../../policy/deadlines.ts';

const STATUS = { unknown: 2, deadlineExceeded: 4, resourceExhausted: 8, internal: 13, unavailable: 14, dataLoss: 15 };
/** The others are a success or the caller's fault, like HTTP's 2xx and 4xx. */
const FAILURES: readonly number[] = Object.values(STATUS);
/** A client with a retry policy keeps its caller waiting through the pushback. Past this, failing is more use. */
const LONGEST_PUSHBACK_MS = 10_000;
const DO_NOT_RETRY = -1;

/** gRPC-Web has another content type and carries its status differently, so it is refused as plain HTTP. */
export function isGrpc(headers: RequestFacts['headers']): boolean {
  const type = headers['content-type'];
  return typeof type === 'string' && type.startsWith('application/grpc') && type[16] !== '-';
}

export function grpcEnding(status: unknown): Ending {
  return status !== undefined && FAILURES.includes(Number(status)) ? 'failure' : 'success';
}

/** A trailers-only response. Clients retry only a call for which no ordinary headers came first. */
export function grpcRefusal(refusal: Refusal, request: RequestFacts): OutgoingHttpHeaders {
  const { reason, retryAfterMs, limit } = refusal;
  const headers: OutgoingHttpHeaders = {
    ':status': 200,
    'content-type': 'application/grpc',
    'grpc-status': reason === 'rate-limit' ? STATUS.resourceExhausted : STATUS.unavailable,
    'grpc-message': REASONS[reason],
    'spillway-reason': reason,
  };
  // Through a Buffer, which mends the lone surrogates on which encodeURIComponent throws.
  if (limit !== undefined) headers['grpc-message'] += ` Limit: ${encodeURIComponent(Buffer.from(limit).toString())}`;
  // The client's own timer is about to say the same, and no retry can meet that deadline.
  if (reason === 'deadline') return { ...headers, 'grpc-status': STATUS.deadlineExceeded };
  const isWorthWaiting = retryAfterMs <= LONGEST_PUSHBACK_MS && retryAfterMs < timeoutMs(request.headers);
  headers['grpc-retry-pushback-ms'] = isWorthWaiting ? Math.ceil(retryAfterMs) : DO_NOT_RETRY;
  headers['retry-after'] = String(Math.ceil(Math.min(retryAfterMs, Number.MAX_SAFE_INTEGER) / 1000));
  return headers;
}
