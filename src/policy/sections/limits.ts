import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { describeMatch, headerNameSchema, matchSchema, type Match, type MatchInput } from './match.ts';
import { uniqueNames } from './routes.ts';

const ALGORITHMS = ['token-bucket', 'leaky-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'] as const;

export interface LimitRule {
  readonly name: string;
  readonly match: Match;
  readonly allow: Rate;
  readonly per: 'all' | 'route' | 'ip' | 'caller' | { readonly header: string };
  readonly algorithm: (typeof ALGORITHMS)[number];
  readonly shared: boolean;
}

export interface LimitInput {
  name?: string;
  match?: MatchInput;
  allow: string;
  per?: LimitRule['per'];
  algorithm?: LimitRule['algorithm'];
  shared?: boolean;
}

export function limitsSchema(f: Fields): Field<LimitRule[]> {
  const limit = f.section('A rate limit.', {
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
    shared: f.optional(f.flag('Holds across instances, through Redis.')),
  });
  return f.convert(f.list('Every limit that matches a request applies.', limit), (limits, report) => {
    const uniqueName = uniqueNames();
    return limits.map((written, index) => {
      const match = written.match ?? {};
      const name = uniqueName(written.name ?? describeMatch(match));
      if (name !== (written.name ?? name)) report('An earlier limit has this name.', [index, 'name']);
      return {
        ...written,
        name,
        match,
        per: written.per ?? 'all',
        algorithm: written.algorithm ?? 'token-bucket',
        shared: written.shared ?? false,
      };
    });
  });
}
