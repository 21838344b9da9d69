import { DEFAULT_FOLLOW } from '../defaults.ts';
import type { Field, Fields } from '../fields.ts';
import { quote } from '../wording.ts';

export function followSchema(f: Fields): Field<string | false> {
  const description = 'The name under which "spillway push" publishes this policy. With none, no push is taken.';
  return f.scalar(description, parseFollow, { type: ['string', 'boolean'] });
}

function parseFollow(value: unknown): string | false {
  if (/^(false|no|off)$/i.test(String(value))) return false;
  return /^(true|yes|on)$/i.test(String(value)) ? DEFAULT_FOLLOW : parseFollowName(value);
}

export function parseFollowName(value: unknown): string {
  const name = String(value).trim();
  if (/^[\w.:/-]{1,100}$/.test(name)) return name;
  throw new RangeError(`${quote(value)} is not a name for the service's policy. Write it like checkout-api.`);
}
