import { setTimeout as sleep } from 'node:timers/promises';
import { type Progress, runLoad } from '../load/open-loop.ts';
import type { LoadResult } from '../load/phase-record.ts';
import type { Target } from '../load/plan.ts';
import { awaitRecovery, type CalmLatency, measureCalm } from './probe.ts';
import { bracket, nextRate, type SearchRange } from './search.ts';
import { type Usage, watchUsage } from './usage.ts';

/** A rate holds when this share of its requests is served in time, and no queue builds up. */
export const HELD_SHARE = 0.99;
// A rate a little over capacity is still served in time when a step ends, but its queue gives it away.
const MAX_GROWTH_OF_LATENCY = 1 / 8;
// A queue that grows slowly takes many times the allowed latency to show.
const LATENCIES_PER_STEP = 10;
const WARMUP_SHARE = 0.25;
const LATENCIES_PER_TIMEOUT = 4;

export interface CapacityOptions extends SearchRange {
  readonly target: Target;
  readonly maxTimeMs: number;
  /** Default: three times the slowest calm response, and at least 250. */
  readonly onTimeMs?: number | undefined;
  readonly stepMs?: number | undefined;
  readonly pids: readonly number[];
}

export interface CapacityObserver {
  onStart(calm: CalmLatency, onTimeMs: number): void;
  onProgress(ratePerSecond: number, progress: Progress): void;
  onStep(step: Step): void;
}

export type Step = Omit<LoadResult, 'kinds'> & Partial<Usage> & { readonly held: boolean; readonly queueGrew: boolean };

export interface Capacity {
  /** The highest rate that held, or 0. */
  readonly kneePerSecond: number;
  /** Unless it is `service`, the knee is only a lower bound. */
  readonly limitedBy: 'service' | 'max-rate' | 'max-time' | 'generator' | 'no-recovery';
  readonly onTimeMs: number;
  readonly calm: CalmLatency;
  /** In the order they ran. */
  readonly steps: readonly Step[];
}

export async function measureCapacity(options: CapacityOptions, observer: CapacityObserver): Promise<Capacity> {
  const { target } = options;
  const untilMs = performance.now() + options.maxTimeMs;
  // A wrong process id fails here, before any load.
  await watchUsage(options.pids);
  const calm = await measureCalm(target, 1000 / nextRate([], options)!, untilMs);
  const onTimeMs = options.onTimeMs ?? Math.max(250, Math.ceil((3 * calm.slowestMs) / 10) * 10);
  const stepMs = options.stepMs ?? Math.max(3000, LATENCIES_PER_STEP * onTimeMs);
  const longestStepMs = stepMs * (1 + WARMUP_SHARE) + LATENCIES_PER_TIMEOUT * onTimeMs;
  const lastStartMs = untilMs - longestStepMs;
  if (performance.now() > lastStartMs) {
    throw new Error(`One step may take ${Math.ceil(longestStepMs / 1000)} s, which --max-time leaves no room for.`);
  }
  observer.onStart(calm, onTimeMs);

  const steps: Step[] = [];
  const end = (limitedBy: Capacity['limitedBy']): Capacity => {
    return { kneePerSecond: bracket(steps).held?.ratePerSecond ?? 0, limitedBy, onTimeMs, calm, steps };
  };
  for (let rate = nextRate(steps, options); rate !== undefined; rate = nextRate(steps, options)) {
    const recovered = steps.at(-1)?.held !== false || (await awaitRecovery(target, onTimeMs, lastStartMs));
    if (performance.now() > lastStartMs) return end('max-time');
    if (!recovered) return end('no-recovery');
    steps.push(await runStep(rate, stepMs, onTimeMs, options, observer));
    observer.onStep(steps.at(-1)!);
  }
  const { failed } = bracket(steps);
  return end(!failed ? 'max-rate' : blamesGenerator(failed, onTimeMs) ? 'generator' : 'service');
}

async function runStep(
  ratePerSecond: number,
  durationMs: number,
  onTimeMs: number,
  { target, pids }: CapacityOptions,
  observer: CapacityObserver,
): Promise<Step> {
  const warmupMs = durationMs * WARMUP_SHARE;
  // Read as the load ends: the wait for the last answers would dilute it.
  const usage = sleep(warmupMs, undefined, { ref: false })
    .then(() => (pids.length > 0 ? watchUsage(pids) : undefined))
    .then((read) => read && sleep(durationMs).then(read))
    .catch(() => undefined);
  const { kinds: _, ...result } = await runLoad({
    ...target,
    ratePerSecond,
    durationMs,
    warmupMs,
    onTimeMs,
    timeoutMs: LATENCIES_PER_TIMEOUT * onTimeMs,
    connections: Math.min(64, Math.ceil(ratePerSecond / 4)),
    onProgress: (progress) => observer.onProgress(ratePerSecond, progress),
  });
  const queueGrew = result.queueGrowthMs > MAX_GROWTH_OF_LATENCY * onTimeMs;
  const held = result.offered > 0 && result.onTime >= HELD_SHARE * result.offered && !queueGrew;
  return { ...result, ...(await usage), held, queueGrew };
}

/** A stalled service also uses up the generator's connections, but then requests time out. */
function blamesGenerator(step: Step, onTimeMs: number): boolean {
  return step.latenessP99Ms > onTimeMs / 2 || (step.unsent > 0 && step.timedOut === 0);
}
