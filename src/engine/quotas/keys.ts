import type { RequestFacts } from '../../base/request.ts';
import { type Identity, keyOfValue } from '../../policy/identity.ts';
import type { Policy } from '../../policy/policy.ts';
import type { ValueSource } from '../../policy/request-values.ts';
import { routeKeyOf } from '../../policy/route-key.ts';
import type { Resolution } from '../../policy/router.ts';
import type { KeyPart } from '../../policy/sections/limit-keys.ts';

/** One part of the key that a limit counts a request under. `caller` is the one that the app named, if it did. */
export function partKey(
  part: KeyPart,
  identity: Identity,
  request: RequestFacts,
  resolution: Resolution,
  caller: string | undefined,
): string {
  if (part === 'ip') return identity.address(request);
  if (part === 'caller') return caller ?? identity.caller(request);
  return part === 'route' ? resolution.routeKey : identity.keyedBy(part, request);
}

/** The lengths keep one combination from posing as another. */
export function joinKeys(parts: readonly string[]): string {
  let key = parts[0] ?? '';
  for (let index = 1; index < parts.length; index++) key = `${key.length}:${key}${parts[index]}`;
  return key;
}

/** The keys that a value written in an override stands for. */
export function keysNamed(value: string, part: KeyPart, policy: Policy): string[] {
  if (part === 'ip') return [];
  if (part === 'route') return [routeKeyOf(value, [{ path: value.slice(value.indexOf('/')) }])];
  const key = sourceOf(part, policy) ? keyOfValue(value) : value;
  return part === 'caller' ? [key, `@${value}`] : [key];
}

/** Where in a request a part's value is, if it has one. */
export function sourceOf(part: KeyPart, { caller }: Policy): ValueSource | undefined {
  return typeof part === 'object' ? part : part === 'caller' && (caller.header ?? caller.cookie) ? caller : undefined;
}
