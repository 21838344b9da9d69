import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';

export interface OutboundRule {
  readonly host: string;
  readonly allow?: Rate;
  readonly breaker?: { readonly openAtShare: number; readonly retryAfterMs: number };
}

export interface OutboundInput {
  host: string;
  allow?: string;
  breaker?: { openAt?: string | number; retryAfter?: string };
}

export function outboundSchema(f: Fields): Field<OutboundRule[]> {
  const breaker = f.section('Stops calling a host that keeps failing.', {
    openAt: f.optional(f.share('The share of failed calls that opens the breaker. Default: 50%.')),
    retryAfter: f.optional(f.duration('How long it stays open before a probe. Default: 10s.')),
  });
  const rule = f.section('How calls to one host are limited.', {
    host: f.convert(f.text('The host, with its port if it matters.'), (host) => host.toLowerCase()),
    allow: f.optional(f.rate('Paces calls to this rate.')),
    breaker: f.optional(
      f.convert(breaker, ({ openAt = 0.5, retryAfter = 10_000 }) => ({
        openAtShare: openAt,
        retryAfterMs: retryAfter,
      })),
    ),
  });
  return f.list('The hosts whose outgoing calls are guarded.', rule);
}
