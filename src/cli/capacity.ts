import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { parseCount } from '../policy/units.ts';
import { type CapacityObserver, measureCapacity } from './capacity/measure.ts';
import { describeStep, formatCapacity } from './capacity/report.ts';
import { suggestPolicy } from './capacity/suggest.ts';
import { formatNumber } from './format.ts';
import { parseLoadDuration, parseLoadRate } from './load/options.ts';
import { type ProgressLine, progressLine } from './load/progress.ts';
import { encodeRequest, parseTarget } from './load/request.ts';
import { headerOption, optionParser } from './options.ts';
import { printJson } from './print.ts';

const DEFAULT_FROM_PER_SECOND = 10;
const DEFAULT_MAX_PER_SECOND = 10_000;
const DEFAULT_MAX_TIME_MS = 3 * 60_000;

interface Flags {
  readonly method?: string;
  readonly header?: [string, string][];
  readonly data?: string;
  readonly insecure?: boolean;
  readonly latency?: number;
  readonly from?: number;
  readonly step?: number;
  readonly maxRate?: number;
  readonly maxTime?: number;
  readonly pid?: number[];
  readonly min?: number;
  readonly json?: boolean;
}

export function registerCapacityCommand(program: Command): void {
  const [rate, time] = [optionParser(parseLoadRate), optionParser(parseLoadDuration)];
  program
    .command('capacity')
    .summary('find the request rate that a service can sustain')
    .description('Steps load up until the service fails, and reports the knee. Aim it only at a service of your own.')
    .argument('<url>', 'what to request, such as http://localhost:3000/search?q=a')
    .option('-X, --method <method>', 'the method (default: GET, or POST with --data)')
    .addOption(headerOption())
    .option('-d, --data <body>', 'the body, or @FILE to read it from a file')
    .option('-k, --insecure', 'accept any TLS certificate')
    .option('--latency <time>', 'the slowest acceptable response (default: 250ms, more for a slow service)', time)
    .option('--from <rate>', `the first rate (default: ${DEFAULT_FROM_PER_SECOND}/s)`, rate)
    .option('--step <time>', 'how long each rate is measured (default: 3s, more for a slow service)', time)
    .option('--max-rate <rate>', `never offer more (default: ${DEFAULT_MAX_PER_SECOND}/s)`, rate)
    .option('--max-time <time>', `never run longer (default: ${DEFAULT_MAX_TIME_MS / 60_000}min)`, time)
    .option('--pid <pid>', "report this process's CPU and memory; may be repeated", addPid)
    .option('--min <rate>', 'exit with 1 unless the service sustains this rate', rate)
    .option('--json', 'print the result as JSON')
    .action(runCapacity);
}

function addPid(text: string, earlier: number[] = []): number[] {
  return [...earlier, optionParser(parseCount)(text)];
}

async function runCapacity(address: string, flags: Flags): Promise<void> {
  const { min, maxRate = DEFAULT_MAX_PER_SECOND } = flags;
  if (min !== undefined && min > maxRate) throw new Error(`--min cannot be reached under --max-rate ${maxRate}.`);
  const url = parseTarget(address);
  const body = flags.data?.startsWith('@') ? readFileSync(flags.data.slice(1)) : flags.data;
  const kind = { method: flags.method, headers: Object.fromEntries(flags.header ?? []), body };
  const { method } = encodeRequest(url, kind);
  // The query and the credentials may be secret.
  const request = `${method} ${url.origin}${url.pathname}`;

  const capacity = await measureCapacity(
    {
      target: { url: address, mix: [kind], tls: flags.insecure ? { rejectUnauthorized: false } : undefined },
      fromPerSecond: flags.from ?? DEFAULT_FROM_PER_SECOND,
      maxPerSecond: maxRate,
      minPerSecond: min,
      maxTimeMs: flags.maxTime ?? DEFAULT_MAX_TIME_MS,
      onTimeMs: flags.latency,
      stepMs: flags.step,
      pids: [...new Set(flags.pid)],
    },
    showProgress(request),
  );
  const policy = suggestPolicy(capacity, method, url.pathname);
  const passed = min === undefined ? undefined : capacity.kneePerSecond >= min;
  if (flags.json) printJson({ request, ...capacity, policy, passed });
  else console.log(formatCapacity(capacity, policy));
  if (passed === false) {
    console.error(`\nThe highest rate that held, ${capacity.kneePerSecond}/s, is under --min ${min}/s.`);
    process.exitCode = 1;
  }
}

function showProgress(request: string): CapacityObserver {
  let line: ProgressLine | undefined;
  return {
    onStart({ medianMs }, onTimeMs) {
      console.error(
        `${request} takes ${formatNumber(medianMs)} ms with no load. In time means ${formatNumber(onTimeMs)} ms.`,
      );
    },
    onProgress(ratePerSecond, progress) {
      line ??= progressLine(`${formatNumber(ratePerSecond).padStart(7)}/s `);
      // In a log, the line after each step is progress enough.
      if (process.stderr.isTTY) line.update(progress);
    },
    onStep(step) {
      line?.clear();
      line = undefined;
      console.error(describeStep(step));
    },
  };
}
