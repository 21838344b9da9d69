import { WHEN_DOWN, type WhenDown } from '../../rate/limiter.ts';
import {
  type AlgorithmName,
  algorithmFor,
  ALGORITHMS,
  MOST_SUB_WINDOWS,
  type Quota,
  resolveQuota,
} from '../../rate/quota.ts';
import { type Ipaddr, parseRanges } from '../addresses.ts';
import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { parseRate } from '../units.ts';
import { wordsOf } from './clients.ts';
import { describeMatch, headerNameSchema, matchSchema, type Match, type MatchInput } from './match.ts';
import { uniqueNames } from './routes.ts';

export interface LimitRule extends Quota {
  readonly name: string;
  readonly match: Match;
  readonly per: 'all' | 'route' | 'ip' | 'caller' | { readonly header: string };
  readonly shared: boolean;
  readonly whenDown?: WhenDown | undefined;
  readonly shadow?: boolean | undefined;
  /** Whether responses tell of this limit. Default true. */
  readonly headers?: boolean | undefined;
  /** The first that matches sets what a request costs. Default 1. */
  readonly costs?: readonly CostRule[] | undefined;
  /** The first that names a request's key or address applies. */
  readonly overrides?: readonly Override[] | undefined;
  readonly maxMemoryBytes?: number | undefined;
}

export interface CostRule {
  readonly match: Match;
  readonly cost: number;
}

export interface Override {
  /** Header values, or route names. They may be API keys, so never show them. */
  readonly keys: readonly string[];
  /** CIDR ranges. */
  readonly addresses: readonly string[];
  /** Missing when these callers are not limited. */
  readonly quota: Quota | undefined;
}

export interface LimitInput {
  name?: string;
  match?: MatchInput;
  allow: string;
  per?: LimitRule['per'];
  algorithm?: AlgorithmName;
  burst?: number;
  maxWait?: string;
  subWindows?: number;
  cost?: number | readonly { match?: MatchInput; cost: number }[];
  overrides?: readonly {
    keys?: string | readonly string[];
    addresses?: string | readonly string[];
    allow: string;
    burst?: number;
  }[];
  shadow?: boolean;
  headers?: boolean;
  shared?: boolean;
  whenDown?: WhenDown;
  maxMemory?: string;
}

export function limitsSchema(f: Fields, ipaddr: () => Ipaddr): Field<LimitRule[]> {
  const burst = f.optional(f.count('Token bucket: the most that passes at once. Default: the count of allow.'));
  const cost = f.count('What a request spends. Default: 1.');
  const override = f.section('Another quota for some callers.', {
    allow: f.scalar('Their rate, or unlimited.', parseAllowance, {
      type: 'string',
      examples: ['1000/min', 'unlimited'],
    }),
    keys: f.optional(f.list('Values of the header that the limit is keyed on, or names of routes.', f.text('A key.'))),
    addresses: f.optional(
      f.list(
        "Clients' addresses.",
        f.scalar('An address, a CIDR range, loopback or private.', (value) => parseClients(value, ipaddr())),
      ),
    ),
    burst,
  });
  const written = f.section('A rate limit.', {
    allow: f.rate('How many requests pass in a period.'),
    name: f.optional(f.text('Stands for the limit in headers, metrics and Redis. Default: its match.')),
    match: f.optional(matchSchema(f)),
    per: f.optional(
      f.either(
        f.choice('Who shares one quota. Default: all.', ['all', 'route', 'ip', 'caller']),
        f.section('One quota for each value of a header.', { header: headerNameSchema(f, 'The header.') }),
      ),
    ),
    algorithm: f.optional(f.choice('How requests are counted. Default: token-bucket.', ALGORITHMS)),
    burst,
    maxWait: f.optional(
      f.duration("Leaky bucket: the longest wait. Default: one window's count may queue, up to 1min."),
    ),
    subWindows: f.optional(f.count('Sliding counter: the parts of a window. Default: 10.', 1, MOST_SUB_WINDOWS)),
    cost: f.optional(
      f.either(
        f.convert(cost, (each) => [{ match: undefined, cost: each }]),
        f.list(
          'The first that matches applies.',
          f.section('A cost.', { cost, match: f.optional(matchSchema(f)) }),
          1000,
        ),
      ),
    ),
    overrides: f.optional(f.list('The first that names a caller applies.', override, 100)),
    shadow: f.optional(f.flag('Counts what it would refuse, and refuses nothing.')),
    headers: f.optional(f.flag('Sends RateLimit and RateLimit-Policy. Default: true.')),
    shared: f.optional(f.flag('Holds across instances, through Redis.')),
    whenDown: f.optional(f.choice("While Redis is out of reach. Default: local, each instance's share.", WHEN_DOWN)),
    maxMemory: f.optional(f.bytes('For the counts of all its keys. Default: 64MiB.')),
  });

  const limit = f.convert(written, ({ maxWait, maxMemory, cost: costs, overrides, ...rest }, report) => {
    const base = { ...rest, maxWaitMs: maxWait };
    const per = rest.per ?? 'all';
    const rule = {
      ...rest,
      ...resolveQuota(base),
      match: rest.match ?? {},
      per,
      shared: rest.shared ?? false,
      maxMemoryBytes: maxMemory,
      costs: costs?.map((each) => ({ match: each.match ?? {}, cost: each.cost })),
      overrides: overrides?.map(({ keys = [], addresses = [], allow, burst: own }, index) => {
        if (keys.length + addresses.length === 0) report('It needs "keys" or "addresses".', ['overrides', index]);
        if (keys.length > 0 && (per === 'all' || per === 'ip')) {
          report(`With "per: ${per}", name callers by "addresses".`, ['overrides', index, 'keys']);
        }
        const quota =
          allow === 'unlimited' ? undefined : resolveQuota({ ...base, allow, burst: own ?? scaledBurst(base, allow) });
        return { keys, addresses: addresses.flat(), quota };
      }),
    };
    const dearest = Math.max(1, ...(costs ?? []).map((each) => each.cost));
    const quotas = [rule, ...(rule.overrides ?? []).flatMap(({ quota }) => quota ?? [])];
    const least = Math.min(...quotas.map((quota) => algorithmFor(quota).capacity));
    if (dearest > least)
      report(`A cost of ${dearest} could never pass, since ${least} is the most allowed at once.`, ['cost']);
    if (rule.whenDown && !rule.shared) report('It needs "shared: true".', ['whenDown']);
    return rule;
  });

  return f.convert(f.list('Every limit that matches a request applies.', limit), (limits, report) => {
    const uniqueName = uniqueNames();
    return limits.map((rule, index) => {
      const name = uniqueName(rule.name ?? describeMatch(rule.match));
      if (name !== (rule.name ?? name)) report('An earlier limit has this name.', [index, 'name']);
      return { ...rule, name };
    });
  });
}

function parseAllowance(value: unknown): Rate | 'unlimited' {
  return /^\s*unlimited\s*$/i.test(String(value)) ? 'unlimited' : parseRate(value);
}

function parseClients(value: unknown, library: Ipaddr): string[] {
  const ranges = wordsOf(value).flatMap((word) => parseRanges(word, library));
  if (ranges.every((range) => range.includes('/'))) return ranges;
  throw new RangeError('Clients on a Unix socket have no address to tell them apart by.');
}

/** A larger plan gets a burst that is larger in proportion. */
function scaledBurst({ allow, burst }: Pick<Quota, 'allow' | 'burst'>, to: Rate): number | undefined {
  return burst && Math.ceil((burst * to.count * allow.windowMs) / (to.windowMs * allow.count));
}
