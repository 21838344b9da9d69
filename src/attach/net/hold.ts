import type { Socket } from 'node:net';
import { setImmediate } from '../../platform/timers.ts';

/** Past this, the rest stays in the kernel, where TCP slows the sender. One read adds at most 64 KiB. */
const READ_AHEAD_BYTES = 4096;

/**
 * A socket that the app has not seen yet. It is read a little, since only reading shows that a client has left.
 * What arrives is kept out of the stream, so the app gets the socket in the state that Node made it.
 */
export class HeldSocket {
  /** Called when bytes arrive, the client stops sending, or the socket closes. */
  onChange: () => void = ignore;
  /** The client has sent all that it will. It may have left, or may be waiting for an answer. */
  ended = false;
  bytes = 0;
  readonly socket: Socket;
  readonly #chunks: Buffer[] = [];
  readonly #changed = (): void => this.onChange();

  constructor(socket: Socket) {
    this.socket = socket;
    socket.on('error', ignore).on('close', this.#changed);
    socket.push = (chunk: Buffer | null): boolean => {
      if (chunk === null) this.ended = true;
      else {
        this.#chunks.push(chunk);
        this.bytes += chunk.length;
      }
      const wantsMore = this.bytes < READ_AHEAD_BYTES;
      this.onChange();
      return wantsMore;
    };
  }

  get firstChunk(): Buffer | undefined {
    return this.#chunks[0];
  }

  /** Gives the socket back, with everything that arrived waiting in its stream. */
  release(): void {
    const { socket } = this;
    this.onChange = ignore;
    socket.off('error', ignore).off('close', this.#changed);
    delete (socket as Partial<Socket>).push;
    // As one chunk: the HTTP parser reads later bytes straight from the kernel, and could overtake a second.
    if (this.bytes > 0) socket.push(Buffer.concat(this.#chunks));
    if (!this.ended) return;
    // As from the kernel, the end comes in a later turn than the bytes.
    setImmediate(() => {
      socket.push(null);
      socket.read(0);
    });
  }

  /** Throws away what has arrived and whatever follows. Closing over unread bytes would reset the connection. */
  discard(): void {
    this.onChange = ignore;
    this.#chunks.length = 0;
    delete (this.socket as Partial<Socket>).push;
    // An empty push ends the read that the stream thinks is still under way.
    this.socket.push(this.ended ? null : Buffer.alloc(0));
    this.socket.resume();
  }
}

function ignore(): void {}
