// A worker that acts as the primary can end at any moment, as each does in a rolling restart. It leaves the counts in a
// file for the next one. Keys are there only as fingerprints.
import { guarded, type Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';

/** Raise it when the layout of a store changes, since a rolling restart may bring a new version. */
const FORMAT = 1;
/** After saving, it waits this many times as long as that took. */
const REST_RATIO = 100;
const LEAST_REST_MS = 10;
/** The format, a number that rises with each save, and the length. It is written again at the end. */
const HEAD_BYTES = 24;

/** Two files are overwritten in turn, so that one is whole if the process is killed while it writes the other. */
const filesOf = (path: string): string[] => [`${path}-a`, `${path}-b`];

export function readCheckpoint<State>(path: string): State | undefined {
  const fs = process.getBuiltinModule('node:fs');
  const saves = filesOf(path).flatMap((file) => {
    const bytes = fs.existsSync(file) ? fs.readFileSync(file) : undefined;
    if (!bytes || bytes.length < HEAD_BYTES || bytes.readDoubleLE(0) !== FORMAT) return [];
    const end = HEAD_BYTES + bytes.readDoubleLE(16);
    const isWhole = bytes.subarray(0, HEAD_BYTES).equals(bytes.subarray(end, end + HEAD_BYTES));
    return isWhole ? [{ number: bytes.readDoubleLE(8), body: bytes.subarray(HEAD_BYTES, end) }] : [];
  });
  const [latest] = saves.sort((a, b) => b.number - a.number);
  return latest && (process.getBuiltinModule('node:v8').deserialize(latest.body) as State);
}

/** Saves a state now and soon after each change, in a hundredth of the process's time at most. */
export class Checkpoints {
  readonly #state: () => unknown;
  readonly #reporter: Reporter;
  readonly #descriptors: number[];
  #saves = 0;
  #restsUntil = 0;
  #cancel: (() => void) | undefined;

  constructor(path: string, state: () => unknown, reporter: Reporter) {
    this.#state = state;
    this.#reporter = reporter;
    this.#descriptors = filesOf(path).map((file) => process.getBuiltinModule('node:fs').openSync(file, 'w', 0o600));
    this.#save();
  }

  noteChange(): void {
    this.#cancel ??= backgroundClock.after(Math.max(0, this.#restsUntil - backgroundClock.now()), () => this.#save());
  }

  close(): void {
    this.#cancel?.();
    for (const descriptor of this.#descriptors) process.getBuiltinModule('node:fs').closeSync(descriptor);
  }

  /** Not asynchronously: the thread pool may be the very thing that is overloaded. */
  #save(): void {
    const startedAt = backgroundClock.now();
    this.#cancel = undefined;
    guarded(this.#reporter, 'checkpoint', () => {
      const body = process.getBuiltinModule('node:v8').serialize(this.#state());
      const head = Buffer.alloc(HEAD_BYTES);
      [FORMAT, ++this.#saves, body.length].forEach((value, at) => head.writeDoubleLE(value, 8 * at));
      process.getBuiltinModule('node:fs').writevSync(this.#descriptors[this.#saves % 2]!, [head, body, head], 0);
    });
    const now = backgroundClock.now();
    this.#restsUntil = now + Math.max(LEAST_REST_MS, REST_RATIO * (now - startedAt));
  }
}
