import { formatNumber } from '../format.ts';
import type { Progress } from './open-loop.ts';

const BAR_WIDTH = 16;
const LOG_EVERY_MS = 2000;

export interface ProgressLine {
  readonly update: (progress: Progress) => void;
  readonly clear: () => void;
}

/** Shows a load's progress on stderr: in place on a terminal, and as a line now and then in a log. */
export function progressLine(label: string): ProgressLine {
  const { stderr } = process;
  let loggedAtMs = 0;

  function clear(): void {
    if (stderr.isTTY) stderr.write('\r\x1b[K');
  }

  function update({ elapsedMs, totalMs, served, refused, timedOut }: Progress): void {
    const done = Math.round(Math.min(1, elapsedMs / totalMs) * BAR_WIDTH);
    const counts = `${formatNumber(served)} served, ${formatNumber(refused)} refused, ${formatNumber(timedOut)} timed out`;
    const line = `${label} ${'█'.repeat(done).padEnd(BAR_WIDTH, '░')} ${counts}`;
    if (stderr.isTTY) {
      clear();
      // A line that wraps cannot be redrawn.
      stderr.write(line.slice(0, (stderr.columns || 80) - 1));
    } else if (elapsedMs - loggedAtMs >= LOG_EVERY_MS) {
      loggedAtMs = elapsedMs;
      stderr.write(`${line}\n`);
    }
  }
  return { update, clear };
}
