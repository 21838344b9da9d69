import type { ShedError } from '../base/refusal.ts';
import {
  resolveProtection,
  type BreakerInput,
  type ProtectionInput,
  type ProtectionSettings,
} from '../policy/sections/outbound.ts';
import { parseCount, parseDuration, parseFlag, parseRate, parseShare } from '../policy/units.ts';
import { explained, readOptions } from './options.ts';

/** The settings belong to the guard's name, and last until a call gives others. The rest belongs to one call. */
export interface GuardOptions<Fallback = never> extends Readonly<ProtectionInput> {
  /** Gives the result when the call is refused. Errors of the work itself never come here. */
  readonly fallback?: ((error: ShedError) => Fallback | PromiseLike<Fallback>) | undefined;
  /** Whether an error of the work means that the dependency is unwell. Default: any but an abort or a 4xx status. */
  readonly isFailure?: ((error: unknown) => boolean) | undefined;
  /** Ends the wait. Work that has started is not interrupted, but counts as abandoned. */
  readonly signal?: AbortSignal | undefined;
}

const count = (value: unknown): number => parseCount(value);
const BREAKER = { openAt: parseShare, retryAfter: parseDuration, minCalls: count };
const PARSERS = {
  allow: parseRate,
  burst: count,
  shared: parseFlag,
  maxConcurrency: count,
  maxWait: parseDuration,
  breaker: (value: unknown) =>
    typeof value === 'object' && value !== null ? readOptions('it', value, BREAKER) : parseFlag(value),
  throttle: parseFlag,
  retryBudget: parseShare,
  fallback: () => mustBe('a function'),
  isFailure: () => mustBe('a function'),
  signal: () => mustBe('an AbortSignal'),
};

export function readGuardSettings(name: string, input: ProtectionInput): ProtectionSettings {
  const subject = `guard('${name}')`;
  const values = readOptions(subject, input, PARSERS);
  return explained(subject, () => resolveProtection(values));
}

/** Options are mostly a fresh literal on every call, so this is the test that spares parsing them again. */
export function changesNothing(options: GuardOptions<unknown>, known: ProtectionInput): boolean {
  for (const key in options) {
    const value = options[key as keyof GuardOptions];
    if (!isSetting(key, value) || value === known[key as keyof ProtectionInput]) continue;
    if (key !== 'breaker' || !isSameBreaker(value, known.breaker)) return false;
  }
  return true;
}

/** A copy, so that a caller who edits its options later is noticed, and its callbacks are not kept. */
export function mergeSettings(known: ProtectionInput, options: GuardOptions<unknown>): ProtectionInput {
  const given = Object.entries(options).filter(([key, value]) => isSetting(key, value));
  const merged: ProtectionInput = { ...known, ...Object.fromEntries(given) };
  if (merged.breaker && typeof merged.breaker === 'object') merged.breaker = { ...merged.breaker };
  return merged;
}

/** A bad option counts as one too, so that it reaches the parser. */
function isSetting(key: string, value: unknown): boolean {
  if (key === 'fallback' || key === 'isFailure') return value !== undefined && typeof value !== 'function';
  return value !== undefined && !(key === 'signal' && value instanceof AbortSignal);
}

function isSameBreaker(given: unknown, known: ProtectionInput['breaker']): boolean {
  if (typeof given !== 'object' || given === null || typeof known !== 'object') return false;
  const { openAt, retryAfter, minCalls } = given as BreakerInput;
  return openAt === known.openAt && retryAfter === known.retryAfter && minCalls === known.minCalls;
}

function mustBe(kind: string): never {
  throw new TypeError(`It must be ${kind}.`);
}
