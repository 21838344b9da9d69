// The demo of an overloaded event loop.
import { formatNumber } from '../format.ts';
import { measureThroughput } from '../load/closed-loop.ts';
import { runPhases } from '../load/open-loop.ts';
import type { LoadResult } from '../load/phase-record.ts';
import { progressLine } from '../load/progress.ts';
import type { RequestKind } from '../load/request.ts';
import { example, isInstalled } from './example.ts';
import { ON_TIME_MS, type PasswordResult, TIMEOUT_MS } from './passwords-report.ts';

const OVERLOAD = 3;
// Clients that are already connected, as behind a proxy with a keep-alive pool.
const CONNECTIONS = 256;

/** Named for the classes that the example's policy gives them. */
export const MIX = [
  { name: 'critical', share: 0.1, method: 'POST', path: '/reset' },
  { name: 'normal', share: 0.4, method: 'GET', path: '/password' },
  { name: 'low', share: 0.5, method: 'GET', path: '/suggestion' },
] as const satisfies readonly RequestKind[];

export async function runPasswordDemo(durationMs: number): Promise<PasswordResult> {
  const framework = isInstalled('express') ? 'Express' : 'node:http';
  const service = example('password-service', framework === 'Express' ? 'server.js' : 'plain-server.js');
  const calmMs = Math.min(2000, durationMs / 3);
  console.error(`The service is an unchanged ${framework} app that generates and hashes passwords.`);
  if (framework !== 'Express') console.error('It has an Express version, which runs where Express is installed.');

  // Started first, to leave time for opening its page.
  const guarded = await service.startProtected();
  try {
    console.error(`Live page: ${guarded.livePage} (it fills during step 3)\n\n1/3 Measuring its capacity`);
    const bare = await service.startBare();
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
