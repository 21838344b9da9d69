import { expect, test } from 'vitest';
import { describeLosses } from '../../bench/overload/losses.mjs';
import { lineChart } from '../../bench/support/chart.mjs';
import { alternate } from '../../bench/support/measure.mjs';
import { formatPercent, formatTable } from '../../src/cli/format.ts';

test('rounds alternate their order, and give medians', async () => {
  const order = [];
  const contender = (name, figures) => (round) => (order.push(name), figures[round]);
  const medians = await alternate(
    { a: contender('a', [1, 100, 2]), b: contender('b', [{ ms: 9 }, { ms: 7 }, { ms: 8 }]) },
    3,
  );
  expect(order.join('')).toBe('abbaab');
  expect(medians).toEqual({ a: 2, b: { ms: 8 } });
});

test('tables align, and percentages never round up to a bar that was missed', () => {
  expect(
    formatTable([
      { Name: 'a', Rate: 12345.6 },
      { Name: 'longer', Rate: NaN },
    ]).split('\n'),
  ).toEqual(['| Name   |   Rate |', '| ------ | -----: |', '| a      | 12,346 |', '| longer |      - |']);
  expect([0.99999, 0.999, 0.9989, 1].map(formatPercent)).toEqual(['99.9%', '99.9%', '99.8%', '100.0%']);
});

test('a chart places points to scale, breaks its line at a gap, and keeps text as text', () => {
  const points = [
    [1, 0],
    [10, 50],
    [20, NaN],
    [100, 100],
  ];
  const svg = lineChart({ title: '<b>&', panels: [{ x: { log: true }, series: [{ name: '<i>', points }] }] });
  const [x0, y0, x1, y1, x2, y2] = /d="M([\d.]+) ([\d.]+)L([\d.]+) ([\d.]+)M([\d.]+) ([\d.]+)"/
    .exec(svg)
    .slice(1)
    .map(Number);
  expect([x1, y1]).toEqual([(x0 + x2) / 2, (y0 + y2) / 2]);
  expect(y2).toBeLessThan(y0);
  expect(svg).not.toMatch(/<b>|<i>|NaN/);
});

test('losses name the best peer, and leave out noise and peers that drop critical requests', () => {
  const guard = (name, goodputShare, criticalShare, criticalP99Ms) => {
    return { name, scores: [{ load: 3, goodputShare, criticalShare, criticalP99Ms }] };
  };
  const ours = guard('Spillway', 0.9, 1, 40);
  const weak = [guard('close', 0.91, 1, 38), guard('careless', 0.5, 0.3, 5)];
  expect(describeLosses([ours, ...weak])).toMatch(/^No peer/);
  expect(
    describeLosses([ours, ...weak, guard('good', 0.95, 1, 20), guard('best', 0.99, 1, 90)])
      .split('\n')
      .slice(2),
  ).toEqual(['- 3x, goodput: 90%, against 99% for best', '- 3x, critical p99: 40 ms, against 20 ms for good']);
});
