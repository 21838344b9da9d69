import type { ChildProcess } from 'node:child_process';
import { library } from '../platform/library.ts';

/** pidusage keeps a descriptor for each process until it is this old. */
const FORGET_AFTER_MS = 3000;
const MOST_CHILDREN = 256;

/** The CPU and memory of this process's children. */
export class Children {
  cpuCores = 0;
  rssBytes = 0;
  readonly #alive = new Set<ChildProcess>();
  readonly #seen = new WeakSet<ChildProcess>();
  #sampling = false;

  /** Starts noticing children, and returns the function that stops it. */
  watch(): () => void {
    const channels = process.getBuiltinModule('node:diagnostics_channel');
    // Node announces a child before it has spawned, so it has no pid yet.
    const track = (message: unknown): void => {
      if (this.#alive.size >= MOST_CHILDREN) this.#forgetEnded();
      if (this.#alive.size < MOST_CHILDREN) this.#alive.add((message as { process: ChildProcess }).process);
    };
    channels.subscribe('child_process', track);
    return () => void channels.unsubscribe('child_process', track);
  }

  /** The result shows a little later. */
  sample(): void {
    this.#forgetEnded();
    // pidusage leaks a descriptor if a process ends during its first reading, which brief ones often do.
    const pids = [...this.#alive].filter((child) => this.#seen.has(child)).map((child) => child.pid!);
    for (const child of this.#alive) this.#seen.add(child);
    if (pids.length === 0) this.cpuCores = this.rssBytes = 0;
    if (pids.length === 0 || this.#sampling) return;
    const pidusage = library<typeof import('pidusage')>('pidusage') as unknown as Pidusage;
    this.#sampling = true;
    pidusage(pids, { maxage: FORGET_AFTER_MS }, (_error, byPid) => {
      // A child that ended meanwhile is an error to pidusage, and simply missing here.
      const stats = Object.values(byPid ?? {}).filter(Boolean);
      this.cpuCores = stats.reduce((sum, { cpu }) => sum + (cpu || 0) / 100, 0);
      this.rssBytes = stats.reduce((sum, { memory }) => sum + (memory || 0), 0);
      this.#sampling = false;
    });
  }

  #forgetEnded(): void {
    for (const child of this.#alive) {
      if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) this.#alive.delete(child);
    }
  }
}

type Pidusage = (
  pids: number[],
  options: { maxage: number },
  done: (error: Error | null, byPid?: Record<string, { cpu: number; memory: number }>) => void,
) => void;
