// More parties can write to a Redis than can deploy a service. So a pushed policy decides how traffic is treated,
// but cannot read the environment at will, open a port, or send the agent or its clients to a new host.
import { isMapping } from '../policy/fields.ts';
import type { Policy } from '../policy/policy.ts';
import { foldName } from '../policy/wording.ts';
import { parseDocument, type PolicyDocument } from './document.ts';
import { assertNotEmpty, loadDocument, versionOf, type LoadedPolicy } from './load.ts';
import { PolicyError } from './policy-error.ts';
import type { Path, VariableUse } from './variables.ts';

/** Keys that always come from an instance's own policy. */
export const LOCAL_KEYS: readonly string[] = ['redis', 'follow', 'admin'];
/** Keys whose values clients get to see. A rule with no name is named after its match. */
const SHOWN_KEYS = ['name', 'match', 'redirect', 'refusal', 'refusals'];
const OWN_ORIGIN = 'http://own.invalid';

/** Loads a pushed policy on top of `local`, the instance's own. Throws a PolicyError. */
export function loadPushedPolicy(text: string, source: string, local: LoadedPolicy): LoadedPolicy {
  const document = parseDocument(text, source);
  assertNotEmpty(document, source);
  const usedLocally = new Set(local.variables?.map((use) => JSON.stringify(use)));
  const loaded = loadDocument(withoutLocalKeys(document), source, versionOf(text), (use) => {
    if (isOpenToPushes(use) || usedLocally.has(JSON.stringify(use))) return undefined;
    return `A pushed policy may use ${use.name} here only if the instance's own policy uses it at the same key.`;
  });

  const known = new Set(local.policy.routes.map(redirectOrigin));
  const problems = loaded.policy.routes.flatMap((rule, index) => {
    const origin = redirectOrigin(rule);
    if (origin === undefined || known.has(origin)) return [];
    const message = "A pushed policy may redirect only to a path, or to an origin that the instance's own policy does.";
    return [{ line: document.lineOf(['routes', index]), key: `routes[${index}].whenBusy`, message }];
  });
  const ownRefusals = new Set(refusalsWithHeaders(local.policy).map(({ text }) => text));
  for (const { path, key } of refusalsWithHeaders(loaded.policy).filter(({ text }) => !ownRefusals.has(text))) {
    const message = "A pushed refusal may set headers only if the instance's own policy has the very same refusal.";
    problems.push({ line: document.lineOf(path), key, message });
  }
  if (problems.length > 0) throw new PolicyError(source, problems);

  const { redis, follow, admin } = local.policy;
  return { ...loaded, policy: { ...loaded.policy, redis, follow, admin } };
}

export function isOpenToPushes({ name, keys }: VariableUse): boolean {
  return name.startsWith('SPILLWAY_') && !keys.some((key) => SHOWN_KEYS.includes(key));
}

/** Where a rule sends clients, if that is away from this service. */
export function redirectOrigin({ whenBusy }: Policy['routes'][number]): string | undefined {
  if (typeof whenBusy === 'string') return undefined;
  const { origin, pathname } = new URL(whenBusy.redirect, OWN_ORIGIN);
  if (origin !== OWN_ORIGIN || !whenBusy.redirect.startsWith('/')) return origin;
  // The path /.//host is sent as //host, which clients read as another host.
  return pathname.startsWith('//') ? pathname : undefined;
}

/** With a header, a refusal could be a page with scripts, set a cookie, or send clients elsewhere. */
function refusalsWithHeaders({ refusals = {}, limits }: Policy): { path: Path; key: string; text: string }[] {
  return [
    ...Object.entries(refusals).map(([status, refusal]) => ({
      path: ['refusals', status],
      key: `refusals.${status}`,
      refusal,
    })),
    ...limits.map(({ refusal }, index) => ({ path: ['limits', index], key: `limits[${index}].refusal`, refusal })),
  ]
    .filter(({ refusal }) => Object.keys(refusal?.headers ?? {}).length > 0)
    .map(({ path, key, refusal }) => ({ path, key, text: JSON.stringify(refusal) }));
}

function withoutLocalKeys(document: PolicyDocument): PolicyDocument {
  if (!isMapping(document.data)) return document;
  const kept = Object.entries(document.data).filter(([key]) => !LOCAL_KEYS.includes(foldName(key)));
  // Shared limits are valid only beside a Redis. The instance's own takes the place of this one.
  return { ...document, data: { ...Object.fromEntries(kept), redis: 'redis://own.invalid' } };
}
