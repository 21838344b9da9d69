import { formatNumber, formatPercent, formatTable } from '../format.ts';
import { outcomeOf } from '../load/tally.ts';
import { type Capacity, HELD_SHARE, type Step } from './measure.ts';
import { bracket } from './search.ts';

const PLOT_WIDTH = 48;

const LOWER_BOUNDS: Record<Exclude<Capacity['limitedBy'], 'service'>, string> = {
  'max-rate': 'The search reached --max-rate.',
  'max-time': 'The search reached --max-time.',
  generator: 'Above that, the load generator could not keep up. Give it a core or a machine of its own.',
  'no-recovery': 'The service did not recover from the last step, so the search stopped.',
};

export function describeStep(step: Step): string {
  const onTime = formatPercent(step.onTime / step.offered).padStart(6);
  return `${formatNumber(step.ratePerSecond).padStart(7)}/s  ${step.held ? 'held  ' : 'failed'}  ${onTime} in time${step.queueGrew ? ', with a growing queue' : ''}`;
}

export function formatCapacity(capacity: Capacity, policy: string | undefined): string {
  const steps = capacity.steps.toSorted((a, b) => a.ratePerSecond - b.ratePerSecond);
  const parts = [formatTable(steps.map(rowOf)), plot(steps, bracket(capacity.steps).held), conclude(capacity)];
  if (policy) parts.push(`A policy to start from (spillway.yaml):\n\n${policy.trimEnd()}`);
  return `\n${parts.join('\n\n')}`;
}

function rowOf(step: Step): Record<string, string | number> {
  return {
    'Rate/s': step.ratePerSecond,
    'In time': formatPercent(step.onTime / step.offered),
    'p50 ms': step.p50Ms,
    'p99 ms': step.p99Ms,
    Refused: step.refused,
    Lost: step.failed + step.timedOut + step.unsent,
    ...(step.cpuCores !== undefined && { 'CPU cores': step.cpuCores.toFixed(2) }),
    ...(step.rssBytes !== undefined && { 'RSS MiB': Math.round(step.rssBytes / 2 ** 20) }),
  };
}

function plot(steps: readonly Step[], knee: Step | undefined): string {
  const topRate = steps.at(-1)!.ratePerSecond;
  const bars = steps.map((step) => {
    const length = Math.ceil((step.ratePerSecond / topRate) * PLOT_WIDTH);
    const bar = '█'.repeat(Math.round((length * step.onTime) / Math.max(1, step.offered))).padEnd(length, '░');
    return `${formatNumber(step.ratePerSecond).padStart(7)}/s ${bar}${step === knee ? ' ◀ highest held' : ''}`;
  });
  return ['█ served in time   ░ late, refused or lost', ...bars].join('\n');
}

function conclude({ kneePerSecond, limitedBy, onTimeMs, steps }: Capacity): string {
  const bar = `${HELD_SHARE * 100}% served within ${formatNumber(onTimeMs)} ms`;
  const { held, failed } = bracket(steps);
  const rate = `${formatNumber(kneePerSecond)} requests a second`;
  const lines = [
    !held
      ? `No rate held with ${bar}.`
      : `The knee is at ${limitedBy === 'service' ? '' : 'least '}${rate}, with ${bar}.`,
  ];
  if (limitedBy !== 'service') lines.push(LOWER_BOUNDS[limitedBy]);
  if (held?.cpuCores !== undefined && held.rssBytes !== undefined) {
    lines.push(`There it used ${held.cpuCores.toFixed(2)} cores and ${Math.round(held.rssBytes / 2 ** 20)} MiB.`);
  }
  if (failed) lines.push(`At ${formatNumber(failed.ratePerSecond)} a second: ${causesOf(failed)}.`);
  return lines.join('\n');
}

function causesOf(step: Step): string {
  const causes = Object.entries(step.answers)
    .filter(([answer]) => outcomeOf(Number(answer) || answer) !== 'served')
    .map(
      ([answer, count]) => `${formatNumber(count)} ${Number(answer) ? `with status ${answer}` : `lost (${answer})`}`,
    );
  if (step.served > step.onTime) causes.unshift(`${formatNumber(step.served - step.onTime)} late`);
  if (step.queueGrew) causes.push(`a queue that grew by ${formatNumber(step.queueGrowthMs)} ms`);
  return causes.join(', ') || 'the step was too short to hold a request';
}
