// Turns a parsed document into a Policy, or into problems that say where and why.
import type { core } from 'zod/mini';
import { Fields, isMapping, WRONG_FORM } from '../policy/fields.ts';
import type { Policy } from '../policy/policy.ts';
import { policySchema } from '../policy/schema.ts';
import { foldName } from '../policy/wording.ts';
import type { PolicyDocument } from './document.ts';
import { loadIpaddr, loadZod } from './libraries.ts';
import { MOST_PROBLEMS, PolicyError, type Problem } from './policy-error.ts';
import { Expansion, type Path } from './variables.ts';

interface Issue {
  readonly path: Path;
  readonly message: string;
}

export function validatePolicy(
  document: PolicyDocument,
  source: string,
  expansion = new Expansion(process.env),
): Policy {
  let data: unknown;
  try {
    data = expansion.expand(document.data ?? {});
  } catch (error) {
    throw new PolicyError(source, [{ message: (error as Error).message }]);
  }
  const fields = new Fields(loadZod());
  const used = Object.keys(isMapping(data) ? data : {}).map(foldName);
  const schema = policySchema(fields, loadIpaddr, (key) => used.includes(foldName(key)));
  const result = expansion.problems.length > 0 ? undefined : schema.safeParse(data);
  if (result?.success) {
    const routes = result.data.routes.map((rule) => expansion.concealInName(rule));
    return { ...result.data, routes, limits: result.data.limits.map((rule) => expansion.concealInName(rule)) };
  }

  const issues = result ? result.error.issues.flatMap((issue) => flatten(issue, [])) : expansion.problems;
  const problems = issues.slice(0, MOST_PROBLEMS).map(({ path, message }): Problem => {
    const written = path.map((step) => (typeof step === 'string' ? expansion.written(step) : step));
    return {
      line: document.lineOf(written),
      key: describePath(written, fields),
      message: expansion.conceal(message, [path.at(-1), valueAt(data, path)]),
    };
  });
  throw new PolicyError(
    source,
    problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
    issues.length,
  );
}

/** Where a key has two forms, only the problems of the form that was used are of any help. */
function flatten(issue: core.$ZodIssue, above: Path): Issue[] {
  const path = [...above, ...issue.path];
  // Zod finds a key missing before the field itself can say so.
  if (issue.code === 'invalid_type') return [{ path, message: 'It is missing.' }];
  if (issue.code !== 'invalid_union') return [{ path, message: issue.message }];
  const used = issue.errors.find((issues) => !issues.some(isWrongForm));
  if (used) return used.flatMap((inner) => flatten(inner, path));
  const forms = issue.errors.flat().map(({ message }) => message.replace(/^It must be |\.$/g, ''));
  return [{ path, message: `It must be ${forms.join(', or ')}.` }];
}

function isWrongForm(issue: core.$ZodIssue): boolean {
  return issue.code === 'custom' && issue.path.length === 0 && issue.params?.[WRONG_FORM] === true;
}

/** Keys that the user chose are shown as `*`, since they may be API keys. */
function describePath(path: Path, fields: Fields): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return fields.keys.has(foldName(String(step))) ? `.${String(step)}` : '.*';
  });
  return steps.join('').replace(/\.\*$|^\./g, '');
}

function valueAt(data: unknown, path: Path): unknown {
  let value = data;
  for (const step of path) {
    // One item may stand where a list is expected.
    if (typeof value !== 'object' || value === null || (step === 0 && !Array.isArray(value))) continue;
    value = Array.isArray(value)
      ? value[Number(step)]
      : Object.entries(value).find(([key]) => foldName(key) === foldName(String(step)))?.[1];
  }
  return value;
}
