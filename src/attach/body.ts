import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { backgroundClock } from '../platform/clock.ts';

/** A client that sends nothing for this long may be waiting for the answer's head. */
const SILENCE_MS = 2000;

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

/** Whether an unread body could still grow in its buffer. */
export function hasRoom(body: Readable): boolean {
  return body.readableLength < body.readableHighWaterMark;
}

/** Settles when an unread body has all come, has filled its buffer, or has stopped. Listeners would make it flow. */
export function bodyReceived(request: Readable): Promise<void> {
  return new Promise((resolve) => {
    const { push } = request;
    let cancel = backgroundClock.after(SILENCE_MS, settle);
    function settle(): void {
      request.push = push;
      resolve();
    }
    request.push = (chunk, encoding) => {
      const wantsMore = push.call(request, chunk, encoding);
      cancel();
      if (wantsMore && chunk !== null) cancel = backgroundClock.after(SILENCE_MS, settle);
      else settle();
      return wantsMore;
    };
  });
}
