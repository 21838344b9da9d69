// Node ends, resets and destroys a stream whether or not the app has seen it. While one waits, those steps are
// recorded, and the stream looks as it did on arrival. They are played once the app has its listeners in place.
import type { ServerHttp2Stream } from 'node:http2';
import type { Handle } from '../../engine/transport.ts';
import { backgroundClock } from '../../platform/clock.ts';
import { hasAllArrived } from '../node-internals.ts';
import { defineMethod } from '../replace-method.ts';
import { afterTurns, gaveUp, type Waiter, type WaitingConnection } from '../waiting-connection.ts';
import { waitingConnectionOf } from './held-session.ts';

/** What a stream says of itself until it is reset. */
const UNRESET = { closed: false, aborted: false, rstCode: 0 };
/** The methods through which Node carries out an end or a reset. */
const STEPS = ['push', 'read', 'resume', 'on', 'emit', 'end', 'destroy'] as const;

type Method = (this: ServerHttp2Stream, ...args: unknown[]) => unknown;

/**
 * Patches the class of streams so that each held one hears what is about to happen to it. Most are never touched,
 * and properties of their own would slow them all.
 */
export function watchHeldStreams(
  prototype: object,
  heldOf: (stream: ServerHttp2Stream) => HeldStream | undefined,
): void {
  const inherited = Object.getPrototypeOf(prototype) as Record<'push' | 'emit' | 'setTimeout', Method>;
  defineMethod(prototype, 'push', function push(this: ServerHttp2Stream, chunk: unknown, encoding: unknown) {
    // With nothing left to read, the stream would emit `end` at once.
    if (chunk === null && this.readableLength === 0 && heldOf(this)?.holdEnd()) return false;
    return inherited.push.call(this, chunk, encoding);
  });
  defineMethod(prototype, 'emit', function emit(this: ServerHttp2Stream, ...args: unknown[]) {
    return (args[0] === 'trailers' && heldOf(this)?.holdTrailers(args.slice(1))) || inherited.emit.apply(this, args);
  });
  // This is Node's first step in closing a stream.
  defineMethod(prototype, 'setTimeout', function setTimeout(this: ServerHttp2Stream, ...args: unknown[]) {
    if (this.closed) heldOf(this)?.holdReset();
    return inherited.setTimeout.apply(this, args);
  });
}

export class HeldStream implements Waiter {
  link: Waiter['link'] = undefined;
  readonly #permit: Handle;
  readonly #stream: ServerHttp2Stream;
  readonly #connection: WaitingConnection;
  readonly #arrivedAt = backgroundClock.now();
  #released = false;
  #endHeld = false;
  #trailers: unknown[] | undefined = undefined;
  #resetAt = Infinity;
  /** Set once the stream's methods record their calls. */
  #steps: (() => unknown)[] | undefined = undefined;

  constructor(stream: ServerHttp2Stream, permit: Handle) {
    this.#permit = permit;
    this.#stream = stream;
    this.#connection = waitingConnectionOf(stream.session!);
    this.#connection.add(this);
  }

  get whole(): boolean {
    return this.#endHeld || hasAllArrived(this.#stream);
  }

  get gaveUp(): boolean {
    return gaveUp(this.#arrivedAt, Math.min(this.#resetAt, this.#connection.leftAt), this.whole);
  }

  holdEnd(): boolean {
    if (this.#released) return false;
    this.#endHeld = true;
    this.#record();
    return true;
  }

  holdTrailers(args: unknown[]): boolean {
    if (!this.#released) this.#trailers = args;
    return !this.#released;
  }

  holdReset(): void {
    const stream = this.#stream;
    if (this.#released) return;
    // Its session has been destroyed, so no answer could be given.
    if (stream.destroyed) return this.drop();
    this.#resetAt = backgroundClock.now();
    for (const [key, value] of Object.entries(UNRESET))
      Object.defineProperty(stream, key, { value, configurable: true });
    this.#record();
  }

  /** Gives the stream to `deliver`, and then plays what it has missed. */
  start(deliver: () => void): void {
    this.#release();
    try {
      deliver();
    } finally {
      this.#playEnd();
      if (this.#resetAt < Infinity) afterTurns(2, () => this.#playReset());
    }
  }

  /** For a stream that the app will never see. */
  discard(): void {
    this.#release();
    this.#stream.on('error', ignore);
    this.#playEnd();
    if (this.#resetAt < Infinity) this.#playReset();
  }

  drop(): void {
    this.discard();
    this.#permit.cancel();
  }

  /** Until a reset, only the `read` that follows the end is left out. It would count as the app's. */
  #record(): void {
    if (this.#steps) return;
    const stream = this.#stream;
    const methods = stream as unknown as Record<string, Method>;
    const steps: (() => unknown)[] = (this.#steps = []);
    for (const name of STEPS) {
      const method = methods[name]!;
      defineMethod(stream, name, (...args: unknown[]) => {
        if (name === 'destroy' && !this.#released && stream.session!.destroyed) this.drop();
        if (this.#released || (this.#resetAt === Infinity && name !== 'read')) return method.apply(stream, args);
        // A reset aborts only an answer that has not ended.
        const aborts = name === 'end' || args[0] === 'aborted';
        if (this.#resetAt < Infinity) steps.push(() => (aborts && stream.writableEnded) || method.apply(stream, args));
        return name === 'push' || name === 'read' ? null : stream;
      });
    }
  }

  #release(): void {
    this.#released = true;
    this.#connection.remove(this);
  }

  #playEnd(): void {
    const stream = this.#stream;
    if (this.#endHeld) {
      stream.push(null);
      stream.read(0);
    }
    if (!this.#trailers) return;
    // They follow the data that has been buffered, if the app is reading it.
    const play = (): void => {
      const trailers = this.#trailers;
      this.#trailers = undefined;
      stream.off('end', play);
      if (trailers) stream.emit('trailers', ...trailers);
    };
    stream.prependListener('end', play);
    afterTurns(1, play);
  }

  #playReset(): void {
    const stream = this.#stream;
    const answered = stream.writableEnded;
    for (const key of Object.keys(UNRESET)) if (!answered || key !== 'aborted') Reflect.deleteProperty(stream, key);
    for (const step of this.#steps!) step();
    // After a reset with no error, Node waits for the body to be read, and for writes that now cannot finish.
    if (stream.readable) stream.once('end', () => afterTurns(1, () => stream.destroy()));
    else stream.destroy();
  }
}

function ignore(): void {}
