import type { Duplex } from 'node:stream';
import { backgroundClock } from '../platform/clock.ts';
import type { Answer } from './answer.ts';

/** How long a refused client has to read its answer and close. */
export const LINGER_MS = 3000;

/** Answers in HTTP/1 on a socket that has no response object, and ends the connection. */
export function answerAndClose(socket: Duplex, { status, headers, body }: Answer): void {
  if (socket.destroyed) return;
  const phrase = process.getBuiltinModule('node:http').STATUS_CODES[status] ?? '';
  const lines = headers.map((text, at) => (at % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  const cancel = backgroundClock.after(LINGER_MS, () => socket.destroy());
  // Closing over unread bytes would reset the connection.
  socket.on('error', ignore).once('close', cancel).resume();
  socket.write(`HTTP/1.1 ${status} ${phrase}\r\n${lines.join('')}connection: close\r\n\r\n`, 'latin1');
  socket.end(body);
}

function ignore(): void {}
