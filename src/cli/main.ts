#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { PolicyError } from '../config/policy-error.ts';
import { library } from '../platform/library.ts';
import { registerCapacityCommand } from './capacity.ts';
import { registerCheckCommand } from './check.ts';
import { registerDemoCommand } from './demo.ts';
import { registerExplainCommand } from './explain.ts';
import { printJson } from './print.ts';
import { registerPushCommand } from './push.ts';

const FAILED = 1;
const MISUSED = 2;

const program = new Command('spillway')
  .description('Overload protection for Node.js. To protect a service: node --require spillway/register app.js')
  .version(library<{ version: string }>('spillway/package.json').version)
  .showHelpAfterError('(add --help for usage)')
  .addHelpText('after', `\nExit codes: 0 on success, ${FAILED} on failure, ${MISUSED} on wrong usage.`)
  .exitOverride();

registerCheckCommand(program);
registerExplainCommand(program);
registerPushCommand(program);
registerCapacityCommand(program);
registerDemoCommand(program);

let wantsJson = false;
program.hook('preAction', (_, command) => void (wantsJson = command.opts().json === true));

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

program.parseAsync().catch((error: Error) => {
  if (error instanceof CommanderError) {
    // Commander has printed it already.
    process.exitCode = error.exitCode === 0 ? 0 : MISUSED;
    return;
  }
  process.exitCode = FAILED;
  const { message } = error;
  if (wantsJson) printJson({ error: message, problems: error instanceof PolicyError ? error.problems : undefined });
  else console.error(error instanceof PolicyError ? message : `spillway: ${message}`);
});
