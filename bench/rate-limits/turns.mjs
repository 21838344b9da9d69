// Contenders in processes of their own, so that none warms another. They take turns, so that drift hits all alike.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { alternate } from '../support/measure.mjs';

/** In the contender's process: each message names one of `workloads`, whose figure is the answer. */
export function serveTurns(workloads) {
  process.on('message', async (name) => process.send(await workloads[name]()));
  process.on('disconnect', () => process.exit());
  process.send('ready');
}

/** Gives `{ workload: { contender: median figure } }`. To `warm` them, each workload first runs once, unmeasured. */
export async function takeTurns(script, contenders, args, workloads, rounds, { warm = true } = {}) {
  const children = new Map();
  const answerOf = (child) =>
    new Promise((resolve, reject) => {
      const died = () => reject(new Error(`${child.spawnargs.join(' ')} failed.`));
      child.once('exit', died).once('message', (answer) => (child.off('exit', died), resolve(answer)));
    });
  try {
    for (const name of contenders) {
      children.set(name, fork(new URL(script, import.meta.url), [name, ...args], { execArgv: ['--expose-gc'] }));
      await answerOf(children.get(name));
    }
    const figures = {};
    for (const workload of workloads) {
      const turns = [...children].map(([name, child]) => [name, () => (child.send(workload), answerOf(child))]);
      if (warm) await alternate(Object.fromEntries(turns), 1);
      figures[workload] = await alternate(Object.fromEntries(turns), rounds);
    }
    return figures;
  } finally {
    const running = [...children.values()].filter((child) => child.connected);
    await Promise.all(running.map((child) => (child.disconnect(), once(child, 'exit'))));
  }
}
