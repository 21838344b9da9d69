// Finds and reads the policy. With none, no library is loaded.
import { DEFAULT_POLICY, MODES } from '../policy/defaults.ts';
import type { Mode, Policy, PolicyInput } from '../policy/policy.ts';
import { hashText } from '../policy/text.ts';
import { parseChoice } from '../policy/wording.ts';
import { MOST_POLICY_BYTES, parseDocument, type PolicyDocument } from './document.ts';
import { PolicyError } from './policy-error.ts';
import { validatePolicy } from './validate.ts';
import { Expansion, type VariableUse, type VariableVeto } from './variables.ts';

export interface LoadedPolicy {
  readonly policy: Policy;
  /** The absolute path of the file that it came from, if it came from one. */
  readonly file?: string | undefined;
  /** `default`, or a short hash of the policy as it was written. */
  readonly version: string;
  readonly variables?: readonly VariableUse[];
}

const USUAL_FILES = ['spillway.yaml', 'spillway.yml', 'spillway.json'];
const READ_FAULTS: Readonly<Record<string, string>> = {
  ENOENT: 'There is no such file.',
  EACCES: 'This process may not read it.',
};

/**
 * Loads a file by its path, or a policy given as an object. With no `source` it takes the file named by
 * SPILLWAY_POLICY, else spillway.yaml, .yml or .json in the working directory, else the defaults.
 * SPILLWAY_MODE overrides `mode`, and when it is `off` nothing is read. Throws a PolicyError.
 */
export function loadPolicy(source?: string | PolicyInput): LoadedPolicy {
  if (modeOverride() === 'off') return withMode({ policy: DEFAULT_POLICY, version: 'default' });
  if (source !== undefined && typeof source !== 'string') {
    // Validation comes first, since it refuses the cycles that JSON cannot write.
    const loaded = loadDocument({ data: source, lineOf: () => undefined }, 'policy', '');
    return { ...loaded, version: versionOf(JSON.stringify(source)) };
  }
  const file = source ?? findPolicyFile();
  if (file === undefined) return withMode({ policy: DEFAULT_POLICY, version: 'default' });
  const text = readPolicyFile(file);
  const loaded = loadDocument(parseFirstPolicy(text, file), file, versionOf(text));
  return { ...loaded, file: process.getBuiltinModule('node:path').resolve(file) };
}

/** A blank file is a write or a mount that failed. One that holds only comments was written so, and means the defaults. */
export function parseFirstPolicy(text: string, file: string): PolicyDocument {
  const document = parseDocument(text, file);
  if (text.trim() === '') assertNotEmpty(document, file);
  return document;
}

/** Loads text that is to replace a running policy. `source` names it in messages. */
export function loadPolicyUpdate(text: string, source: string): LoadedPolicy {
  const document = parseDocument(text, source);
  assertNotEmpty(document, source);
  return loadDocument(document, source, versionOf(text));
}

export function loadDocument(
  document: PolicyDocument,
  source: string,
  version: string,
  veto?: VariableVeto,
): LoadedPolicy {
  const expansion = new Expansion(process.env, veto);
  return withMode({ policy: validatePolicy(document, source, expansion), version, variables: expansion.uses });
}

/** An empty update is far more often a file caught half-written than a wish to drop every rule. */
export function assertNotEmpty(document: PolicyDocument, source: string): void {
  if (document.data === null) throw new PolicyError(source, [{ message: 'It is empty. For the defaults, write {}.' }]);
}

export function findPolicyFile(): string | undefined {
  const { existsSync } = process.getBuiltinModule('node:fs');
  return process.env.SPILLWAY_POLICY?.trim() || USUAL_FILES.find((name) => existsSync(name));
}

export function readPolicyFile(file: string): string {
  const { readFileSync, statSync } = process.getBuiltinModule('node:fs');
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new Error('It is not a file.');
    if (stats.size > MOST_POLICY_BYTES) throw new Error(`It has ${stats.size} bytes, and the limit is 1 MiB.`);
    return new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new PolicyError(file, [{ message: READ_FAULTS[code] ?? message }]);
  }
}

export function versionOf(text: string): string {
  return (hashText(text) >>> 0).toString(16).padStart(8, '0');
}

function withMode(loaded: LoadedPolicy): LoadedPolicy {
  const mode = modeOverride();
  return mode === undefined ? loaded : { ...loaded, policy: { ...loaded.policy, mode } };
}

function modeOverride(): Mode | undefined {
  const mode = process.env.SPILLWAY_MODE?.trim();
  try {
    return mode ? parseChoice(mode, MODES) : undefined;
  } catch (error) {
    throw new PolicyError('SPILLWAY_MODE', [{ message: (error as Error).message }]);
  }
}
