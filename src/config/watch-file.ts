import type { Clock } from '../base/clock.ts';

const POLL_MS = 1000;
// A file is read only once it has stayed the same for this long, since half of a policy can be a valid policy.
const SETTLE_MS = 250;

/**
 * Calls `changed`, which must not throw, soon after it starts and after each change of `file`.
 * It polls the path, since a watch follows one inode, and so misses renames, symlink swaps and some mounts.
 */
export function watchFile(file: string, changed: () => void, clock: Clock): () => void {
  let seen = fingerprint(file);
  let settled = false;
  let cancel = clock.after(SETTLE_MS, poll);

  function poll(): void {
    const now = fingerprint(file);
    const moving = now !== seen;
    const due = !moving && !settled;
    seen = now;
    settled = !moving;
    cancel = clock.after(moving ? SETTLE_MS : POLL_MS, poll);
    if (due) changed();
  }
  return () => cancel();
}

/** Synchronous, because the kill switch must not queue behind a saturated thread pool. */
function fingerprint(file: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = process.getBuiltinModule('node:fs').statSync(file);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return 'unreadable';
  }
}
