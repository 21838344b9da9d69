import { WHEN_DOWN, type WhenDown } from '../../rate/limiter.ts';
import {
  type AlgorithmName,
  algorithmFor,
  ALGORITHMS,
  MOST_SUB_WINDOWS,
  type Quota,
  resolveQuota,
  type WrittenQuota,
} from '../../rate/quota.ts';
import { type Ipaddr, parseRanges } from '../addresses.ts';
import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { parseBlockDuration, parseRate, parseTimeZone } from '../units.ts';
import { wordsOf } from './clients.ts';
import { type KeyInput, type KeyPart, keySchema } from './limit-keys.ts';
import { describeMatch, matchSchema, type Match, type MatchInput } from './match.ts';
import { type RefusalInput, refusalSchema, type RefusalTemplate } from './refusals.ts';
import { uniqueNames } from './routes.ts';

const COUNTS = ['all', 'failures', 'successes'] as const;
const MOST_MATCHES = 1000;

export interface LimitRule extends Quota {
  readonly name: string;
  /** Its index in the policy's `limits`. */
  readonly position: number;
  /** A request counts if it fits one of `matches`, unless it is spelt as one of `except` is. */
  readonly matches: readonly Match[];
  readonly except: readonly Match[];
  /** With no parts, everyone shares one quota. */
  readonly per: readonly KeyPart[];
  /** Which answers keep the token that their request took. */
  readonly count: (typeof COUNTS)[number];
  readonly blockForMs?: number | undefined;
  readonly refusal?: RefusalTemplate | undefined;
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
  readonly matches: readonly Match[];
  readonly cost: number;
}

export interface Override {
  /** Values that the limit is keyed on, callers or route names. They may be API keys, so never show them. */
  readonly keys: readonly string[];
  /** CIDR ranges. */
  readonly addresses: readonly string[];
  /** Missing when these callers are not limited. */
  readonly quota: Quota | undefined;
}

export interface LimitInput {
  name?: string;
  match?: MatchInput | readonly MatchInput[];
  except?: MatchInput | readonly MatchInput[];
  allow: string;
  per?: KeyInput;
  count?: LimitRule['count'];
  blockFor?: string;
  algorithm?: AlgorithmName;
  burst?: number;
  maxWait?: string;
  subWindows?: number;
  timeZone?: string;
  refusal?: RefusalInput;
  cost?: number | readonly { match?: MatchInput | readonly MatchInput[]; cost: number }[];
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
  const match = matchSchema(f);
  const matches = (description: string): Field<Match[] | undefined> =>
    f.optional(f.oneOrList(description, match, MOST_MATCHES));
  const override = f.section('Another quota for some callers.', {
    allow: f.scalar('Their rate, or unlimited.', parseAllowance, {
      type: 'string',
      examples: ['1000/min', 'unlimited'],
    }),
    keys: f.optional(
      f.list('Values that the limit is keyed on, callers that the app names, or routes.', f.text('A key.')),
    ),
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
    match: matches('One quota for all of these. Default: every request.'),
    except: matches('Requests that it does not count.'),
    per: f.optional(keySchema(f)),
    count: f.optional(f.choice('By the answer: a status of 400 or more is a failure. Default: all.', COUNTS)),
    blockFor: f.optional(
      f.scalar('A key that is refused is then refused for this long.', (value) => parseBlockDuration(String(value)), {
        examples: ['15min', '1h'],
      }),
    ),
    algorithm: f.optional(f.choice('How requests are counted. Default: token-bucket.', ALGORITHMS)),
    burst,
    maxWait: f.optional(
      f.duration("Leaky bucket: the longest wait. Default: one window's count may queue, up to 1min."),
    ),
    subWindows: f.optional(f.count('Sliding counter: the parts of a window. Default: 10.', 1, MOST_SUB_WINDOWS)),
    timeZone: f.optional(
      f.scalar('Calendar window: such as Europe/Paris. Default: UTC.', parseTimeZone, { type: 'string' }),
    ),
    cost: f.optional(
      f.either(
        f.convert(cost, (each) => [{ match: undefined, cost: each }]),
        f.list(
          'The first that matches applies.',
          f.section('A cost.', { cost, match: matches('The requests that cost this.') }),
          1000,
        ),
      ),
    ),
    overrides: f.optional(f.list('The first that names a caller applies.', override, 100)),
    shadow: f.optional(f.flag('Counts what it would refuse, and refuses nothing.')),
    headers: f.optional(f.flag('Sends RateLimit and RateLimit-Policy. Default: true.')),
    refusal: f.optional(refusalSchema(f, "In place of the policy's refusals.429.")),
    shared: f.optional(f.flag('Holds across instances, through Redis.')),
    whenDown: f.optional(f.choice("While Redis is out of reach. Default: local, each instance's share.", WHEN_DOWN)),
    maxMemory: f.optional(f.bytes('For the counts of all its keys. Default: 64MiB.')),
  });

  const limit = f.convert(
    written,
    ({ match: given, maxWait, blockFor, maxMemory, cost: costs, overrides, ...rest }, report) => {
      const base = { ...rest, maxWaitMs: maxWait };
      const per = rest.per ?? [];
      const rule = {
        ...rest,
        ...resolveQuota(base),
        matches: given ?? [{}],
        except: rest.except ?? [],
        per,
        count: rest.count ?? 'all',
        blockForMs: blockFor,
        shared: rest.shared ?? false,
        maxMemoryBytes: maxMemory,
        costs: costs?.map((each) => ({ matches: each.match ?? [{}], cost: each.cost })),
        overrides: overrides?.map(({ keys = [], addresses = [], allow, burst: own }, index) => {
          if (keys.length + addresses.length === 0) report('It needs "keys" or "addresses".', ['overrides', index]);
          if (keys.length > 0 && per.every((part) => part === 'ip')) {
            report(`With "per: ${per[0] ?? 'all'}", name callers by "addresses".`, ['overrides', index, 'keys']);
          }
          const quota = allow === 'unlimited' ? undefined : quotaWith(base, allow, own);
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
    },
  );

  return f.convert(f.list('Every limit that matches a request applies.', limit), (limits, report) => {
    const uniqueName = uniqueNames();
    return limits.map((rule, index) => {
      const name = uniqueName(rule.name ?? describeMatches(rule.matches));
      if (name !== (rule.name ?? name)) report('An earlier limit has this name.', [index, 'name']);
      return { ...rule, name, position: index };
    });
  });
}

function describeMatches([first = {}, ...others]: readonly Match[]): string {
  return others.length === 0 ? describeMatch(first) : `${describeMatch(first)} and others`;
}

export function parseAllowance(value: unknown): Rate | 'unlimited' {
  return /^\s*unlimited\s*$/i.test(String(value)) ? 'unlimited' : parseRate(value);
}

function parseClients(value: unknown, library: Ipaddr): string[] {
  const ranges = wordsOf(value).flatMap((word) => parseRanges(word, library));
  if (ranges.every((range) => range.includes('/'))) return ranges;
  throw new RangeError('Clients on a Unix socket have no address to tell them apart by.');
}

/** The same kind of quota at another rate. A larger one gets a burst that is larger in proportion. */
export function quotaWith(base: WrittenQuota, allow: Rate, burst?: number): Quota {
  const { count, windowMs } = base.allow;
  const scaled = base.burst && Math.ceil((base.burst * allow.count * windowMs) / (allow.windowMs * count));
  return resolveQuota({ ...base, allow, burst: burst ?? scaled });
}
