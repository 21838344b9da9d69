// Draws the plots of docs/control.md from the simulator.
import { writeFileSync } from 'node:fs';
import { lineChart } from '../bench/support/chart.mjs';
import { importSource, root } from '../bench/support/source.mjs';

const play = await importSource('../test/sim/scenarios.ts');
const BUCKET_MS = 250;

function panels(title, scenario, settings, seconds) {
  const worlds = ['aimd', 'pid'].map((controller) => [
    controller.toUpperCase(),
    scenario({ controller }, settings).world,
  ]);
  const starts = Array.from({ length: (seconds * 1000) / BUCKET_MS }, (_, index) => index * BUCKET_MS);
  const over = (world, value) => starts.map((at) => [at / 1000, value(world.score(at, at + BUCKET_MS))]);
  const each = (points) => worlds.map(([name, world]) => ({ name, points: points(world) }));
  const x = { label: 'seconds', min: 0, max: seconds };
  const offered = { name: 'offered', points: over(worlds[0][1], (score) => (score.offered * 1000) / BUCKET_MS) };
  const limits = (world) =>
    world.limits.filter(({ at }) => at <= seconds * 1000).map(({ at, limit }) => [at / 1000, limit]);
  return [
    {
      title: `${title}: served a second`,
      x,
      y: { min: 0 },
      series: [...each((world) => over(world, (score) => score.goodput)), offered],
    },
    { title: 'Limit, where there is one', x, y: { min: 0 }, series: each(limits) },
    {
      title: 'p99 of what was served, ms',
      x,
      y: { min: 0 },
      series: each((world) => over(world, (score) => score.p99)),
    },
  ];
}

const charts = {
  saturation: {
    title: 'A saturated pool',
    panels: [
      ...panels('A surge', play.poolOverload, {}, 10),
      ...panels('Capacity halves', play.capacityHalves, { by: 'time' }, 25),
    ],
  },
  health: {
    title: 'Slow but healthy',
    panels: [...panels('A step', play.slowdown, {}, 8), ...panels('A ramp', play.slowdown, { rampMs: 4000 }, 12)],
  },
};
for (const [name, chart] of Object.entries(charts)) writeFileSync(`${root}/docs/control-${name}.svg`, lineChart(chart));
