// The demo of a full connection pool.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Status } from '../../telemetry/admin/status.ts';
import { formatNumber } from '../format.ts';
import { measureThroughput } from '../load/closed-loop.ts';
import { runPhases } from '../load/open-loop.ts';
import { progressLine } from '../load/progress.ts';
import type { Service } from '../load/service.ts';
import { type Example, example, isInstalled } from './example.ts';
import { findPostgres, startPostgres } from './postgres.ts';
import { SHOP_MIX } from './shop-mix.ts';
import { type ShopResult, type ShopRun, TIMEOUT_MS } from './shop-report.ts';

/** As multiples of the shop's capacity. */
const CALM = 0.5;
const OVERLOAD = 2.5;
/** Time for the pool to connect, and for an earlier load to drain. */
const WARMUP_MS = 1000;
const LONGEST_CALM_MS = 5000;
/** Enough to keep a pool of 10 busy. */
const CAPACITY_CONNECTIONS = 24;

export async function runShopDemo(durationMs: number): Promise<ShopResult> {
  const missing = ['express', 'pg'].filter((name) => !isInstalled(name));
  if (missing.length > 0) throw new Error(`The shop needs more packages. Run: npm install ${missing.join(' ')}`);
  const { DATABASE_URL } = process.env;
  const throwaway = DATABASE_URL ? undefined : await startPostgres(findPostgres());
  console.error('The service is an unchanged Express shop with a pool of 10 PostgreSQL connections.');
  console.error(
    throwaway ? 'Its database is a throwaway.' : 'Its tables are in the schema example_shop of DATABASE_URL.',
  );
  try {
    return await runBothWays(
      example('shop', 'server.js', { DATABASE_URL: throwaway?.url ?? DATABASE_URL }),
      durationMs,
    );
  } finally {
    await throwaway?.stop();
  }
}

async function runBothWays(shop: Example, durationMs: number): Promise<ShopResult> {
  const calmMs = Math.min(LONGEST_CALM_MS, durationMs / 2);
  // Started first, to leave time for opening its page.
  const guarded = await shop.startProtected();
  let bare: Service | undefined;
  try {
    console.error(`Live page: ${guarded.livePage} (it fills during step 3)\n\n1/3 Measuring its capacity`);
    bare = await shop.startBare();
    const capacityPerSecond = await measureCapacity(bare, calmMs);
    console.error(`    ${formatNumber(capacityPerSecond)} requests a second`);
    console.error(`2/3 Offering half of that and then ${OVERLOAD} times, without Spillway`);
    const without = await overload(bare.url, capacityPerSecond, calmMs, durationMs);
    // Its backlog would go on using the database.
    await bare.stop();
    console.error(`3/3 The same load, with node --require spillway/register. Watch ${guarded.livePage}`);
    const [result, sentence] = await Promise.all([
      overload(guarded.url, capacityPerSecond, calmMs, durationMs),
      sleep(WARMUP_MS + calmMs + durationMs).then(() => readSentence(guarded.livePage)),
    ]);
    return { capacityPerSecond, without, with: result, sentence };
  } finally {
    await Promise.all([bare?.stop(), guarded.stop()]);
  }
}

async function measureCapacity({ url, output }: Service, durationMs: number): Promise<number> {
  const load = { url, mix: SHOP_MIX, connections: CAPACITY_CONNECTIONS, warmupMs: WARMUP_MS, durationMs };
  const { servedPerSecond, served, failed } = await measureThroughput(load);
  if (served === 0 || failed > 0) throw new Error(`The shop does not work.\n${output()}`);
  return servedPerSecond;
}

/** All of the overload counts, its onset included. */
async function overload(url: string, capacityPerSecond: number, calmMs: number, durationMs: number): Promise<ShopRun> {
  const line = progressLine('   ');
  const [, calm, overloaded] = await runPhases({ url, mix: SHOP_MIX, timeoutMs: TIMEOUT_MS, onProgress: line.update }, [
    { ratePerSecond: capacityPerSecond * CALM, durationMs: WARMUP_MS },
    { ratePerSecond: capacityPerSecond * CALM, durationMs: calmMs },
    { ratePerSecond: capacityPerSecond * OVERLOAD, durationMs },
  ]);
  line.clear();
  return { calm: calm!, overloaded: overloaded! };
}

async function readSentence(livePage: string): Promise<string> {
  const response = await fetch(new URL('status', livePage));
  return ((await response.json()) as Status).summary;
}
