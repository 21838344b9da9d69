import { Argument, type Command } from 'commander';
import { formatPasswordDemo } from './demo/passwords-report.ts';
import { runPasswordDemo } from './demo/passwords.ts';
import { formatShopDemo } from './demo/shop-report.ts';
import { runShopDemo } from './demo/shop.ts';
import { parseLoadDuration } from './load/options.ts';
import { optionParser } from './options.ts';
import { printJson } from './print.ts';

const DEFAULT_DURATION_MS = 10_000;
const MAX_DURATION_MS = 10 * 60_000;

export function registerDemoCommand(program: Command): void {
  const example = new Argument('[example]', 'passwords fills the event loop, and shop a PostgreSQL pool');
  program
    .command('demo')
    .description('overload an example service with and without the agent')
    .addArgument(example.choices(['passwords', 'shop']).default('passwords'))
    .option('--duration <time>', 'how long each overload lasts (default: 10s)', optionParser(parseDemoDuration))
    .option('--json', 'print the result as JSON')
    .action(async (name: string, { duration = DEFAULT_DURATION_MS, json }: { duration?: number; json?: boolean }) => {
      function print<Result extends object>(result: Result, format: (result: Result) => string): void {
        if (json) printJson(result);
        else console.log(format(result));
      }
      if (name === 'shop') print(await runShopDemo(duration), formatShopDemo);
      else print(await runPasswordDemo(duration), formatPasswordDemo);
    });
}

function parseDemoDuration(text: string): number {
  const ms = parseLoadDuration(text);
  if (ms < 1000 || ms > MAX_DURATION_MS) throw new RangeError('The duration must be from 1s to 10min.');
  return ms;
}
