// A share of the container's CPU is for all of a service's processes together, so each must know what the others use.
import type { OtherProcesses } from '../limit/cpu.ts';
import type { PrimaryLink } from './link.ts';
import { connectedWorkers, onWorkerMessage, type Worker } from './primary.ts';

const CPU = 'cpu';

/** In the primary: answers each worker's use with the others'. */
export function serveCpuUse(): void {
  const coresOf = new WeakMap<Worker, number>();
  onWorkerMessage(CPU, (cores: number, asker): OtherProcesses => {
    coresOf.set(asker, cores);
    // Each thread reports its whole process.
    const others = connectedWorkers().filter((worker) => worker.pid !== asker.pid && coresOf.has(worker));
    const byPid = new Map(others.map((worker) => [worker.pid, coresOf.get(worker)!]));
    return { count: byPid.size, cores: [...byPid.values()].reduce((sum, each) => sum + each, 0) };
  });
}

/** In a worker: returns the function that reports its use, and gives the others' as it was last heard. */
export function exchangeCpuUse(link: () => PrimaryLink | undefined): (cores: number) => OtherProcesses | undefined {
  let others: OtherProcesses | undefined;
  let asking = false;
  return (cores) => {
    const asked = asking ? undefined : link()?.ask<OtherProcesses | undefined>(CPU, cores);
    asking ||= asked !== undefined;
    void asked?.then((reply) => {
      others = reply;
      asking = false;
    });
    return others;
  };
}
