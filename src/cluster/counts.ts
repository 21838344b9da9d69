// The rate limits' counts, in whichever agent is the primary.
import { guarded, type Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { Checkpoints, readCheckpoint } from './checkpoints.ts';
import { onWorkerMessage } from './primary.ts';
import { CLAIMS, PrimaryBooks, RESET, type SavedBook } from './primary-books.ts';

const { hrtime } = process;
/** Every process on the machine reads the same time from it, so one can carry on with another's counts. */
const machineClock = { now: () => Number(hrtime.bigint() / 1_000_000n), wallNow: backgroundClock.wallNow };

const books = new PrimaryBooks(machineClock);
let checkpoints: Checkpoints | undefined;

export function serveCounts(): void {
  onWorkerMessage(CLAIMS, (body) => {
    checkpoints?.noteChange();
    return books.claim(body);
  });
  onWorkerMessage(RESET, (body) => {
    checkpoints?.noteChange();
    books.reset(body);
  });
}

/** Keeps the counts at `path` until the returned function is called. With `inherit`, it starts from those there. */
export function keepCountsAt(path: string, inherit: boolean, reporter: Reporter): () => void {
  guarded(reporter, 'checkpoint', () => {
    if (inherit) books.load(readCheckpoint<SavedBook[]>(path) ?? []);
    checkpoints = new Checkpoints(path, () => books.save(), reporter);
  });
  return () => {
    checkpoints?.close();
    checkpoints = undefined;
  };
}
