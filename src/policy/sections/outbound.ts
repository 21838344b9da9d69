import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { quote } from '../wording.ts';

/** What a listed host and a guard have in common, as written. A guard also takes numbers, as milliseconds. */
export interface ProtectionInput {
  /** Paces calls to this rate, such as `200/s`. */
  allow?: string | undefined;
  /** How many calls may go at once after a lull. Default: none are saved up. */
  burst?: number | undefined;
  /** Count `allow` across instances, in the policy's Redis. */
  shared?: boolean | undefined;
  /** A ceiling on the adaptive limit. */
  maxConcurrency?: number | undefined;
  /** The longest that a call waits to start. Default: the policy's `queue.maxWait`. */
  maxWait?: string | number | undefined;
  breaker?: boolean | BreakerInput | undefined;
  /** Send fewer calls while they are answered with 429 or 503. Default: on for a host, off for a guard. */
  throttle?: boolean | undefined;
  /** The retries that each success earns for `mayRetry()`. Default: 10%. */
  retryBudget?: string | number | undefined;
}

export interface BreakerInput {
  /** The share of failed calls that opens it. Default: 50%. */
  openAt?: string | number | undefined;
  /** How long it stays open before a probe. Default: 10s. */
  retryAfter?: string | number | undefined;
  /** The fewest recent calls on which it opens. Default: 10. */
  minCalls?: number | undefined;
}

export interface OutboundInput extends ProtectionInput {
  host: string;
}

export interface ProtectionSettings {
  readonly allow?: Rate | undefined;
  readonly burst?: number | undefined;
  readonly shared: boolean;
  readonly maxConcurrency?: number | undefined;
  readonly maxWaitMs?: number | undefined;
  readonly breaker?: BreakerSettings | undefined;
  readonly throttle: boolean;
  readonly retryShare: number;
}

export interface BreakerSettings {
  readonly openAtShare: number;
  readonly retryAfterMs: number;
  readonly minCalls: number;
}

export interface OutboundRule extends ProtectionSettings {
  /** `name` or `name:port`, as a URL spells it. */
  readonly host: string;
}

/** `ProtectionInput` with its units read. */
export interface ProtectionValues extends Omit<ProtectionInput, 'allow' | 'maxWait' | 'breaker' | 'retryBudget'> {
  allow?: Rate | undefined;
  maxWait?: number | undefined;
  breaker?: boolean | { [Key in keyof BreakerInput]: number | undefined } | undefined;
  retryBudget?: number | undefined;
}

/** With no `breaker`, a host gets one that opens only when next to nothing works, and soon looks again. */
const HOST_BREAKER = { openAt: 0.9, retryAfter: 2000, minCalls: 20 };

export function resolveProtection(values: ProtectionValues): ProtectionSettings {
  const {
    allow,
    burst,
    shared = false,
    maxConcurrency,
    maxWait,
    breaker,
    throttle = false,
    retryBudget = 0.1,
  } = values;
  if (!allow && (shared || burst)) throw new RangeError(`"${shared ? 'shared' : 'burst'}" needs a rate in "allow".`);
  const { openAt = 0.5, retryAfter = 10_000, minCalls = 10 } = typeof breaker === 'object' ? breaker : {};
  if (retryAfter <= 0) throw new RangeError('The breaker\'s "retryAfter" must be above zero.');
  return {
    allow,
    burst,
    shared,
    maxConcurrency,
    maxWaitMs: maxWait,
    breaker: breaker ? { openAtShare: openAt, retryAfterMs: retryAfter, minCalls } : undefined,
    throttle,
    retryShare: retryBudget,
  };
}

export function outboundSchema(f: Fields): Field<OutboundRule[]> {
  const breaker = f.section('Stops calling a host that keeps failing.', {
    openAt: f.optional(f.share('The share of failed calls that opens the breaker. Default: 50%.')),
    retryAfter: f.optional(f.duration('How long it stays open before a probe. Default: 10s.')),
    minCalls: f.optional(f.count('The fewest recent calls on which it opens. Default: 10.')),
  });
  const written = f.section('How calls to one host are limited.', {
    host: f.scalar('The host, with its port if it matters.', parseHost, { type: 'string' }),
    allow: f.optional(f.rate('Paces calls to this rate.')),
    burst: f.optional(f.count('How many calls may go at once after a lull. Default: none are saved up.')),
    shared: f.optional(f.flag('Count "allow" across instances, in Redis.')),
    maxConcurrency: f.optional(f.count('A ceiling on the adaptive limit.')),
    maxWait: f.optional(f.duration('The longest that a call waits to start. Default: that of "queue".')),
    breaker: f.optional(f.either(f.flag('Turns the breaker on with its usual settings, or off.'), breaker)),
    throttle: f.optional(f.flag('Send fewer calls while the host answers 429 or 503. Default: true.')),
    retryBudget: f.optional(f.share('The retries that each success earns for mayRetry(). Default: 10%.')),
  });
  const rule = f.convert(written, (values) => ({
    host: values.host,
    ...resolveProtection({ ...values, breaker: values.breaker ?? HOST_BREAKER, throttle: values.throttle ?? true }),
  }));
  return f.convert(f.list('The hosts whose outgoing calls are guarded.', rule, 500), (rules, report) => {
    for (const [index, { host }] of rules.entries()) {
      if (rules.findIndex((other) => other.host === host) < index) report(`${quote(host)} is listed twice.`, [index]);
    }
    return rules;
  });
}

/** Takes a base URL too, since that is what an environment variable usually holds. */
function parseHost(value: unknown): string {
  const text = String(value).trim();
  const [, scheme, rest = ''] = /^(?:(https?):\/\/)?(.*)$/is.exec(text)!;
  if (rest.includes('@')) throw new RangeError('A host takes no user name or password.');
  // Read as https, a port of 443 would vanish, and as http, one of 80.
  const [plain, secure] = ['http', 'https'].map((as) => URL.canParse(`${as}://${rest}`) && new URL(`${as}://${rest}`));
  if (!plain || !secure || /[*\s]/.test(rest) || plain.pathname + plain.search + plain.hash !== '/') {
    throw new RangeError(`${quote(value)} is not one host. Write it like api.internal:8080, with no path or wildcard.`);
  }
  const port = plain.port || secure.port || (scheme && (scheme.toLowerCase() === 'https' ? '443' : '80'));
  return plain.hostname.replace(/\.$/, '') + (port ? `:${port}` : '');
}
