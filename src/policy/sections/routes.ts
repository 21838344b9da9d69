import { PRIORITIES, type Priority } from '../../base/priority.ts';
import type { Field, Fields } from '../fields.ts';
import { parseChoice, quote } from '../wording.ts';
import { describeMatch, matchSchema, type Match, type MatchInput } from './match.ts';

export type WhenBusy = 'reject' | 'delay' | 'degrade' | { readonly redirect: string };

export interface RouteRule {
  /** Its own name, or the match as one line of text. It is unique, and identifies the rule across reloads. */
  readonly name: string;
  readonly match: Match;
  readonly priority?: Priority | 'deferred';
  readonly whenBusy: WhenBusy;
  readonly maxConcurrency?: number;
  /** Long polls and the like: admitted as usual, but then holding no slot. */
  readonly longLived: boolean;
}

export interface RouteInput {
  name?: string;
  match: MatchInput;
  priority?: Priority | 'deferred';
  whenBusy?: WhenBusy;
  maxConcurrency?: number;
  longLived?: boolean;
}

const ACTIONS = ['reject', 'delay', 'degrade'] as const;

export function routesSchema(f: Fields): Field<RouteRule[]> {
  const action = f.scalar('What happens to a request that cannot start in time.', parseAction, {
    type: 'string',
    examples: ACTIONS,
  });
  const redirect = f.section('Sends the request elsewhere.', {
    redirect: f.scalar('An http(s) URL, or a path on this service.', parseRedirect, { type: 'string' }),
  });
  const rule = f.section('How one kind of request is treated.', {
    match: matchSchema(f),
    name: f.optional(f.text('Stands for the rule in logs and metrics. Default: its match.')),
    priority: f.optional(
      f.choice('Lower classes are refused first, and exempt never. With deferred, admit() names it. Default: normal.', [
        ...PRIORITIES,
        'deferred',
      ] as const),
    ),
    whenBusy: f.optional(f.either(action, redirect)),
    maxConcurrency: f.optional(f.count('The most requests under this rule that run at once.')),
    longLived: f.optional(f.flag('Long polls and the like: admitted as usual, but then holding no slot.')),
  });
  return f.convert(f.list('The first rule that matches a request applies.', rule), (rules) => {
    const uniqueName = uniqueNames();
    return rules.map((written) => ({
      ...written,
      name: uniqueName(written.name ?? describeMatch(written.match)),
      whenBusy: written.whenBusy ?? 'reject',
      longLived: written.longLived ?? false,
    }));
  });
}

/** Returns a function that numbers each repeat of a name. */
export function uniqueNames(): (name: string) => string {
  const uses = new Map<string, number>();
  return function unique(name: string): string {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    return use === 1 ? name : unique(`${name} (${use})`);
  };
}

function parseAction(value: unknown): WhenBusy {
  const action = parseChoice(value, [...ACTIONS, 'redirect']);
  if (action === 'redirect') throw new RangeError('A redirect needs its target: { redirect: https://example.com }.');
  return action;
}

function parseRedirect(value: unknown): string {
  const target = String(value).trim();
  // It goes into a Location header, so it must be printable ASCII.
  if (/^(https?:\/\/[^/]|\/(?!\/))/i.test(target) && /^[!-~]+$/.test(target) && URL.canParse(target, 'http://host')) {
    return target;
  }
  throw new RangeError(`${quote(value)} is not an http(s) URL or a path, in ASCII and without spaces.`);
}
