// How closely each controller holds a CPU, lag or memory target in a real process, at twice the load that fits.
// `node bench/targets.mjs [--short] [cpu] [lag] [memory]`
import { setTimeout as sleep } from 'node:timers/promises';
import { runLoad } from './support/load.mjs';
import { chosen, printTable, short } from './support/measure.mjs';
import { usageOf, withServer } from './support/server.mjs';

const SERVER = new URL('targets/server.mjs', import.meta.url);
const [SETTLE_MS, MEASURE_MS] = short ? [1200, 600] : [4000, 1500];
const BOTH = ['aimd', 'pid'];

// Memory has one rule, whichever the controller.
const TRIALS = {
  cpu: [
    { work: 'sync', targets: { cpu: '600m' }, rate: 600, figure: 'cores', controllers: BOTH },
    { work: 'awaited', targets: { cpu: '600m' }, rate: 600, figure: 'cores', controllers: short ? [] : BOTH },
  ],
  lag: [{ work: 'stepped', targets: { eventLoopLag: '10ms' }, rate: 100, figure: 'lagMs', controllers: BOTH }],
  memory: [
    { work: 'buffers', targets: { memory: '256MiB' }, rate: 400, figure: 'peakRssMiB', controllers: ['aimd'] },
    { work: 'arrays', heapMiB: 192, rate: 400, figure: 'peakHeapMiB', controllers: ['aimd'] },
  ],
};

function measure({ work, targets, heapMiB, rate, figure }, controller) {
  const nodeArgs = heapMiB ? [`--max-old-space-size=${heapMiB}`] : [];
  return withServer(SERVER, { policy: { controller, targets }, args: [work], nodeArgs }, async (server) => {
    const load = { url: server.url, ratePerSecond: rate, timeoutMs: 2500, onTimeMs: 2000 };
    const watch = async () => {
      await sleep(SETTLE_MS);
      await usageOf(server);
      await sleep(MEASURE_MS);
      return usageOf(server);
    };
    const [{ goodput }, used] = await Promise.all([
      runLoad({ ...load, warmupMs: SETTLE_MS, durationMs: MEASURE_MS }),
      watch(),
    ]);
    const target = heapMiB ? `85% of a ${heapMiB} MiB heap` : Object.entries(targets)[0].join(' ');
    const measured = `${used[figure].toFixed(figure === 'cores' ? 2 : 0)} ${figure}`;
    return {
      Target: target,
      Work: work,
      Controller: controller,
      Measured: measured,
      'Offered/s': rate,
      'Served/s': goodput,
    };
  });
}

const rows = [];
for (const trial of chosen(Object.keys(TRIALS)).flatMap((name) => TRIALS[name])) {
  for (const controller of trial.controllers) rows.push(await measure(trial, controller));
}
printTable(`Targets, from ${SETTLE_MS / 1000} s into the load (peaks are of the whole run)`, rows);
