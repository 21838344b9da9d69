import type { Redis } from 'ioredis';
import { backgroundClock } from '../platform/clock.ts';

const LOOKS = 4;

/**
 * Drops the connection to a server that owes an answer and says nothing for `silenceMs`. ioredis's own timeouts also
 * fire when this process is the one that stalled. A stall is only one look here, and sockets are read before the next.
 */
export function dropWhenSilent(node: Redis, silenceMs: number): void {
  let bytesRead = 0;
  let silentLooks = 0;
  const look = (): void => {
    cancel = backgroundClock.after(silenceMs / LOOKS, look);
    const stream = node.stream as Redis['stream'] | undefined;
    const owed = node.status === 'connecting' || node.commandQueue.length > 0;
    silentLooks = owed && stream?.bytesRead === bytesRead ? silentLooks + 1 : 0;
    bytesRead = stream?.bytesRead ?? 0;
    if (silentLooks === LOOKS) stream!.destroy(new Error(`it was silent for ${silenceMs} ms`));
  };
  let cancel = backgroundClock.after(silenceMs / LOOKS, look);
  node.once('end', () => cancel());
}
