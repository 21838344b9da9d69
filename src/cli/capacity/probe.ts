// Single requests, one after another: they show how the service answers with no load on it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../load/connection.ts';
import { connectClient, type Target } from '../load/plan.ts';
import { outcomeOf } from '../load/tally.ts';

const CALM_SAMPLES = 12;
const CALM_BUDGET_MS = 3000;
const PATIENCE_MS = 30_000;
const RECOVERY_GAP_MS = 250;

export interface CalmLatency {
  readonly medianMs: number;
  readonly slowestMs: number;
}

async function probe(target: Target, untilMs: number): Promise<{ answer: Answer; latencyMs: number }> {
  const { pool, nextRequest } = await connectClient({ ...target, connections: 1 });
  const startMs = performance.now();
  const timeoutMs = Math.max(1, Math.min(PATIENCE_MS, untilMs - startMs));
  const answer = await new Promise<Answer>((resolve) => pool.send(nextRequest(), timeoutMs, resolve));
  const latencyMs = performance.now() - startMs;
  pool.close('stopped');
  return { answer, latencyMs };
}

/** Throws if the service does not serve the request even when calm. */
export async function measureCalm(target: Target, gapMs: number, untilMs: number): Promise<CalmLatency> {
  async function sampleMs(): Promise<number> {
    const { answer, latencyMs } = await probe(target, untilMs);
    if (outcomeOf(answer) === 'served') return latencyMs;
    const what = typeof answer === 'number' ? `was answered with status ${answer}` : `failed (${answer})`;
    throw new Error(`With no load, the request ${what}. Check the URL, the method and the headers.`);
  }
  // The first request pays for whatever the service loads lazily.
  await sampleMs();
  const latenciesMs: number[] = [];
  const endMs = Math.min(performance.now() + CALM_BUDGET_MS, untilMs - gapMs - 1000);
  do {
    await sleep(gapMs);
    latenciesMs.push(await sampleMs());
  } while (latenciesMs.length < CALM_SAMPLES && performance.now() < endMs);
  latenciesMs.sort((a, b) => a - b);
  return { medianMs: latenciesMs[latenciesMs.length >> 1]!, slowestMs: latenciesMs.at(-1)! };
}

/** Waits until the service has worked off an overload, and says whether it did. */
export async function awaitRecovery(target: Target, onTimeMs: number, untilMs: number): Promise<boolean> {
  const endMs = Math.min(performance.now() + PATIENCE_MS, untilMs);
  while (performance.now() < endMs) {
    // A service that crashed refuses connections until something restarts it.
    const result = await probe(target, endMs).catch(() => undefined);
    if (result && outcomeOf(result.answer) === 'served' && result.latencyMs <= onTimeMs) return true;
    await sleep(RECOVERY_GAP_MS);
  }
  return false;
}
