// Spillway beside its peers, from half of capacity to ten times it.
// node bench/overload.mjs [cpu] [pool] [mixed] [--short] [--dry] [--tune] [--alone]
// Each workload publishes its own table and plot as it ends. --alone leaves the peers out, and publishes nothing.
import { GUARDS } from './overload/guards.mjs';
import { describeLosses } from './overload/losses.mjs';
import { capacityOf, climb } from './overload/trial.mjs';
import { tune } from './overload/tune.mjs';
import { WORKLOADS } from './overload/workloads.mjs';
import { lineChart } from './support/chart.mjs';
import { formatNumber } from './support/load.mjs';
import { chosen, short } from './support/measure.mjs';
import { publishChart, publishTable } from './support/publish.mjs';

const LOADS = short ? [3] : [0.5, 1, 2, 3, 5, 10];
const alone = process.argv.includes('--alone');

function contendersFor(workload) {
  const spillway = { name: 'Spillway', agent: true };
  if (alone) return [spillway];
  const peers = Object.entries(GUARDS).map(([guard, { settings, unit }]) => {
    return { name: guard, guard, setting: settings[workload], detail: `, ${settings[workload]} ${unit}` };
  });
  return [spillway, { name: 'no guard' }, ...peers];
}

function rowOf({ name, detail = '', scores }) {
  const percent = (share) => Math.floor(share * 100);
  const cells = scores.map(({ load, goodputShare, criticalShare, criticalP99Ms, bottleneck }) => [
    `${load}x`,
    `${percent(goodputShare)} / ${percent(criticalShare)} / ${formatNumber(Math.round(criticalP99Ms))}${bottleneck ? ' †' : ''}`,
  ]);
  return { Guard: name + detail, ...Object.fromEntries(cells) };
}

function chartOf(title, results) {
  const x = { label: 'offered load, in multiples of capacity', unit: 'x', log: true, ticks: LOADS };
  const percent = { unit: '%', min: 0, max: 108, ticks: [0, 25, 50, 75, 100] };
  const panel = (heading, y, value) => ({
    title: heading,
    x,
    y,
    series: results.map(({ name, scores }) => ({ name, points: scores.map((score) => [score.load, value(score)]) })),
  });
  return lineChart({
    title,
    panels: [
      panel('Goodput, as a share of capacity', percent, (score) => 100 * score.goodputShare),
      panel('Critical requests served', percent, (score) => 100 * score.criticalShare),
      panel('Critical p99 of those served, ms', { log: true, min: 1, max: 1100 }, (score) => score.criticalP99Ms),
    ],
  });
}

const workloads = chosen(Object.keys(WORKLOADS));
// A short run has time for one: the last, which is the mixed one unless another was named.
for (const workload of short ? workloads.slice(-1) : workloads) {
  const capacity = await capacityOf(workload);
  if (process.argv.includes('--tune')) {
    await tune(workload, capacity);
    continue;
  }
  const results = [];
  for (const contender of contendersFor(workload)) {
    if (!short) console.error(`${workload}: ${contender.name}`);
    results.push({ ...contender, scores: await climb({ workload, capacity, loads: LOADS, ...contender }) });
  }
  const title = `${WORKLOADS[workload].title}, with a capacity of ${formatNumber(capacity)} requests a second`;
  const strained = results.some(({ scores }) => scores.some((score) => score.bottleneck));
  const key = `Cells are goodput % / critical served % / critical p99 ms${strained ? '; † means that the generator fell behind' : ''}`;
  const note = alone ? undefined : describeLosses(results);
  publishTable(`overload-${workload}`, `${title}. ${key}`, results.map(rowOf), { complete: !alone, note });
  if (!alone) publishChart(`overload-${workload}.svg`, chartOf(title, results));
}
