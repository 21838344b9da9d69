import { formatPercent } from '../support/load.mjs';
import { printTable } from '../support/measure.mjs';
import { GUARDS } from './guards.mjs';
import { climb } from './trial.mjs';

const CLOSE_ENOUGH = 0.05;

/** Tries each guard's candidates at three times capacity. Of those that serve about the most, the fastest wins. */
export async function tune(workload, capacity) {
  const rows = [];
  for (const [guard, { candidates, unit }] of Object.entries(GUARDS)) {
    const trials = [];
    for (const setting of candidates) {
      const [score] = await climb({ workload, capacity, loads: [3], guard, setting, measureMs: 1500 });
      trials.push({ ...score, setting, served: score.goodputShare + score.criticalShare });
    }
    const most = Math.max(...trials.map((trial) => trial.served));
    const [best] = trials
      .filter((trial) => trial.served >= most - CLOSE_ENOUGH)
      .sort((a, b) => a.criticalP99Ms - b.criticalP99Ms);
    for (const trial of trials) {
      rows.push({
        Guard: guard,
        Setting: `${trial.setting} ${unit}`,
        Goodput: formatPercent(trial.goodputShare),
        'Critical served': formatPercent(trial.criticalShare),
        'Critical p99 ms': trial.criticalP99Ms,
        Best: trial === best ? 'yes' : '',
      });
    }
  }
  printTable(`Tuning for ${workload}`, rows);
}
