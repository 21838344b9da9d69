import type { PolicyDocument } from '../config/document.ts';
import { findPolicyFile, parseFirstPolicy, readPolicyFile, versionOf } from '../config/load.ts';
import { formatProblem, type Problem } from '../config/policy-error.ts';
import { validatePolicy } from '../config/validate.ts';
import { Expansion, type VariableUse } from '../config/variables.ts';
import type { Policy } from '../policy/policy.ts';
import { reviewPolicy } from '../policy/review.ts';
import { printLine } from './print.ts';

/** A policy as the commands read it. SPILLWAY_MODE plays no part. */
export interface PolicyFile {
  readonly file: string;
  readonly text: string;
  readonly version: string;
  readonly document: PolicyDocument;
  readonly policy: Policy;
  readonly variables: readonly VariableUse[];
}

/** With no `name`, it finds the file that the agent would. */
export function openPolicyFile(name: string | undefined): PolicyFile {
  const file = name ?? findPolicyFile();
  if (file === undefined) throw new Error('No policy file was named, and there is no spillway.yaml in this folder.');
  const text = readPolicyFile(file);
  const document = parseFirstPolicy(text, file);
  const expansion = new Expansion(process.env);
  const policy = validatePolicy(document, file, expansion);
  return { file, text, version: versionOf(text), document, policy, variables: expansion.uses };
}

export function warningsOf({ policy, document }: PolicyFile): Problem[] {
  return reviewPolicy(policy).map(({ path: [section, index], message }) => ({
    line: document.lineOf(index === undefined ? [section] : [section, index]),
    key: index === undefined ? section : `${section}[${index}]`,
    message,
  }));
}

export function printWarnings(file: string, warnings: readonly Problem[]): void {
  for (const warning of warnings) printLine(`warning: ${formatProblem(file, warning)}`);
}
