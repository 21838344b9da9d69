import type { Command } from 'commander';
import { PolicyError } from '../config/policy-error.ts';
import { openPolicyFile, printWarnings, warningsOf } from './policy-file.ts';
import { counted, printJson, printLine } from './print.ts';

export function registerCheckCommand(program: Command): void {
  program
    .command('check')
    .description('validate a policy, and warn of rules that can never match')
    .argument('[file]', 'the policy (default: the one that the agent would load)')
    .option('--strict', 'exit with 1 on a warning too')
    .option('--json', 'print the result as JSON')
    .action((name: string | undefined, { strict, json }: { strict?: boolean; json?: boolean }) => {
      try {
        const opened = openPolicyFile(name);
        const { file, version, policy } = opened;
        const warnings = warningsOf(opened);
        if (strict && warnings.length > 0) process.exitCode = 1;
        if (json) return printJson({ file, valid: true, version, problems: [], warnings });
        printWarnings(file, warnings);
        const rules = `${counted(policy.routes.length, 'route')} and ${counted(policy.limits.length, 'limit')}`;
        printLine(`${file} is valid: ${rules}, in ${policy.mode} mode. Its version is ${version}.`);
      } catch (error) {
        if (!json || !(error instanceof PolicyError)) throw error;
        process.exitCode = 1;
        printJson({ file: error.source, valid: false, problems: error.problems, warnings: [] });
      }
    });
}
