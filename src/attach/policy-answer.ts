// Gives a refusal the body and headers that the policy sets. Text from the request stays text wherever it goes.
import { REASONS, type Refusal } from '../base/refusal.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Policy } from '../policy/policy.ts';
import {
  HEADER_PLACEHOLDER,
  PLACEHOLDER,
  type Placeholder,
  type RefusalTemplate,
  syntaxOf,
} from '../policy/sections/refusals.ts';
import { targetPath } from '../policy/spelling.ts';
import { headerText } from '../policy/text.ts';
import type { Answer } from './answer.ts';

type Values = (name: string) => string | number;

/** So that a request cannot make its refusal large. */
const LONGEST_VALUE = 256;
const ESCAPES = {
  text: (text: string) => text,
  json: (text: string) => JSON.stringify(text).slice(1, -1),
  // Spaces too, for an attribute that has no quotes.
  markup: (text: string) => text.replace(/[\s"&'<=>`\\]/g, (character) => `&#${character.charCodeAt(0)};`),
  header: (text: string) => encodeURIComponent(Buffer.from(text).toString()).replaceAll('%2F', '/'),
};

const templatesByLimit = new WeakMap<Policy, Map<string | undefined, RefusalTemplate | undefined>>();

/** `usual` is the answer that the refusal gets with no such settings. */
export function policyAnswer(usual: Answer, refusal: Refusal, request: RequestFacts, policy: Policy): Answer {
  const status = usual.status as 429 | 503;
  const template = (status === 429 ? templateOfLimit(policy, refusal.limit) : undefined) ?? policy.refusals?.[status];
  if (template === undefined) return usual;
  const headers = new Map<string, string>();
  for (let at = 0; at < usual.headers.length; at += 2)
    headers.set(usual.headers[at]!.toLowerCase(), usual.headers[at + 1]!);
  const values = valuesOf(request, {
    status,
    reason: refusal.reason,
    detail: REASONS[refusal.reason],
    limit: refusal.limit ?? '',
    retryAfter: Number(headers.get('retry-after')),
    method: request.method ?? 'GET',
    path: targetPath(request.url ?? '/'),
  });
  const body = template.body === undefined ? usual.body : bodyOf(template, values);
  if (template.body !== undefined) {
    headers.set('content-type', typeof template.body === 'string' ? 'text/plain; charset=utf-8' : 'application/json');
    headers.set('content-length', String(Buffer.byteLength(body))).set('x-content-type-options', 'nosniff');
  }
  for (const [name, value] of Object.entries(template.headers)) headers.set(name, fill(value, values, 'header'));
  return { status, headers: [...headers].flat(), body };
}

function templateOfLimit(policy: Policy, limit: string | undefined): RefusalTemplate | undefined {
  if (!templatesByLimit.has(policy)) {
    templatesByLimit.set(policy, new Map(policy.limits.map(({ name, refusal }) => [name, refusal])));
  }
  return templatesByLimit.get(policy)!.get(limit);
}

function valuesOf({ headers }: RequestFacts, known: Record<Placeholder, string | number>): Values {
  return (name) =>
    name.startsWith(HEADER_PLACEHOLDER)
      ? (headerText(headers[name.slice(HEADER_PLACEHOLDER.length).toLowerCase()]) ?? '')
      : known[name as Placeholder];
}

function bodyOf({ body, headers }: RefusalTemplate, values: Values): string {
  if (typeof body === 'string') return fill(body, values, syntaxOf(headers['content-type'], body) ?? 'text');
  return JSON.stringify(body, (_, value: unknown) => {
    if (typeof value !== 'string') return value;
    const [first] = value.matchAll(PLACEHOLDER);
    const whole = first?.[0] === value ? values(first[1]!) : undefined;
    return typeof whole === 'number' ? whole : fill(value, values, 'text');
  });
}

function fill(text: string, values: Values, syntax: keyof typeof ESCAPES): string {
  return text.replace(PLACEHOLDER, (_, name: string) => ESCAPES[syntax](String(values(name)).slice(0, LONGEST_VALUE)));
}
