import type { Command } from 'commander';
import { MIX, passwordService } from './demo/example.ts';
import { type DemoResult, formatDemo, ON_TIME_MS, TIMEOUT_MS } from './demo/report.ts';
import { formatNumber } from './format.ts';
import { measureThroughput } from './load/closed-loop.ts';
import { runPhases } from './load/open-loop.ts';
import { parseLoadDuration } from './load/options.ts';
import type { LoadResult } from './load/phase-record.ts';
import { progressLine } from './load/progress.ts';
import { optionParser } from './options.ts';
import { printJson } from './print.ts';

const OVERLOAD = 3;
const DEFAULT_DURATION_MS = 10_000;
const MAX_DURATION_MS = 10 * 60_000;
// Clients that are already connected, as behind a proxy with a keep-alive pool.
const CONNECTIONS = 256;

export function registerDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('overload an example service with and without the agent')
    .option('--duration <time>', 'how long each overload lasts (default: 10s)', optionParser(parseDemoDuration))
    .option('--json', 'print the result as JSON')
    .action(async ({ duration = DEFAULT_DURATION_MS, json }: { duration?: number; json?: boolean }) => {
      const result = await runDemo(duration);
      if (json) printJson(result);
      else console.log(formatDemo(result));
    });
}

function parseDemoDuration(text: string): number {
  const ms = parseLoadDuration(text);
  if (ms < 1000 || ms > MAX_DURATION_MS) throw new RangeError('The duration must be from 1s to 10min.');
  return ms;
}

async function runDemo(durationMs: number): Promise<DemoResult> {
  const example = passwordService();
  const { framework } = example;
  const calmMs = Math.min(2000, durationMs / 3);
  console.error(`The service is an unchanged ${framework} app that generates and hashes passwords.`);
  if (framework !== 'Express') console.error('It has an Express version, which runs where Express is installed.');

  // Started first, to leave time for opening its page.
  const guarded = await example.startProtected();
  try {
    console.error(`Live page: ${guarded.livePage} (it fills during step 3)\n\n1/3 Measuring its capacity`);
    const bare = await example.startBare();
    let capacityPerSecond: number;
    let without: LoadResult;
    try {
      const closedLoop = { url: bare.url, mix: MIX, connections: 8, warmupMs: calmMs / 2, durationMs: calmMs * 1.5 };
      capacityPerSecond = (await measureThroughput(closedLoop)).servedPerSecond;
      if (capacityPerSecond === 0) throw new Error(`The example service served nothing.\n${bare.output()}`);
      console.error(`    ${formatNumber(capacityPerSecond)} requests a second`);
      console.error(`2/3 Offering ${OVERLOAD} times that, without Spillway`);
      without = await overload(bare.url, capacityPerSecond, calmMs, durationMs);
    } finally {
      await bare.stop();
    }
    console.error(`3/3 The same load, with node --require spillway/register. Watch ${guarded.livePage}`);
    const result = await overload(guarded.url, capacityPerSecond, calmMs, durationMs);
    return { framework, capacityPerSecond, without, with: result };
  } finally {
    await guarded.stop();
  }
}

/** A calm spell and then the overload, all of which counts, its onset included. */
async function overload(
  url: string,
  capacityPerSecond: number,
  calmMs: number,
  durationMs: number,
): Promise<LoadResult> {
  const line = progressLine('   ');
  const options = { url, mix: MIX, connections: CONNECTIONS, onTimeMs: ON_TIME_MS, timeoutMs: TIMEOUT_MS };
  const [, result] = await runPhases({ ...options, onProgress: line.update }, [
    { ratePerSecond: capacityPerSecond / 2, durationMs: calmMs },
    { ratePerSecond: capacityPerSecond * OVERLOAD, durationMs },
  ]);
  line.clear();
  return result!;
}
