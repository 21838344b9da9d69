import { constants } from 'node:os';

const tasks = new Set<() => void>();
let watching = false;

/** Runs `task` if this process ends, by a signal too, before the returned function is called. */
export function atExit(task: () => void): () => void {
  if (!watching) {
    watching = true;
    process.on('exit', () => tasks.forEach((left) => left()));
    // Dying of a signal skips the exit event.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.once(signal, () => process.exit(128 + constants.signals[signal]));
    }
  }
  tasks.add(task);
  return () => void tasks.delete(task);
}
