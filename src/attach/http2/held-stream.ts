// Node ends, resets and destroys a stream whether or not the app has seen it. While one waits, those steps are
// recorded, and the stream looks as it did on arrival. They are played once the app has its listeners in place.
import type { ServerHttp2Stream } from 'node:http2';
import type { Handle } from '../../engine/transport.ts';
import { backgroundClock } from '../../platform/clock.ts';
import { hasAllArrived } from '../node-internals.ts';
import { afterTurns, gaveUp, type Waiter, type WaitingConnection } from '../waiting-connection.ts';
import { waitingConnectionOf } from './held-session.ts';

const HELD = Symbol('spillway.held');
/** What a stream says of itself until it is reset. */
const UNRESET = { closed: false, aborted: false, rstCode: 0 };

type Name = 'push' | 'read' | 'resume' | 'end' | 'destroy' | 'emit' | 'on';
type Step = [Name, unknown[]];
type Methods = Record<Name, (...args: unknown[]) => unknown>;
type Stream = ServerHttp2Stream & { [HELD]?: HeldStream | undefined };

function holding(name: Name, isHeld: (first: unknown) => boolean): Methods[Name] {
  return function (this: Stream, ...args) {
    if (this[HELD] && isHeld(args[0])) return this[HELD].record(name, args);
    return (Object.getPrototypeOf(this) as Methods)[name].apply(this, args);
  };
}

const always = (): boolean => true;
const push = holding('push', (chunk) => chunk === null);
const emit = holding('emit', (event) => event === 'trailers' || event === 'aborted');
const on = holding('on', (event) => event === 'end');
const read = holding('read', always);
const resume = holding('resume', always);
const end = holding('end', always);
const destroy = holding('destroy', always);

export class HeldStream implements Waiter {
  readonly #stream: Stream;
  readonly #connection: WaitingConnection;
  readonly #arrivedAt = backgroundClock.now();
  /** The steps that end the body, and those that reset the stream. */
  readonly #ending: Step[] = [];
  readonly #resetting: Step[] = [];
  #whole: boolean;
  #resetAt = Infinity;
  permit: Handle | undefined = undefined;

  constructor(stream: Stream) {
    const methods = stream as unknown as Methods;
    this.#stream = stream;
    this.#whole = hasAllArrived(stream);
    this.#connection = waitingConnectionOf(stream.session!);
    this.#connection.waiters.add(this);
    stream[HELD] = this;
    methods.push = push;
    methods.read = read;
    methods.resume = resume;
    methods.end = end;
    methods.destroy = destroy;
    methods.emit = emit;
    methods.on = on;
  }

  get whole(): boolean {
    return this.#whole;
  }

  get gaveUp(): boolean {
    return gaveUp(this.#arrivedAt, Math.min(this.#resetAt, this.#connection.leftAt), this.#whole);
  }

  record(name: Name, args: unknown[]): unknown {
    const stream = this.#stream;
    if (stream.closed) {
      this.#resetAt = backgroundClock.now();
      for (const [key, value] of Object.entries(UNRESET))
        Object.defineProperty(stream, key, { value, configurable: true });
    }
    const isReset = this.#resetAt < Infinity;
    (isReset ? this.#resetting : this.#ending).push([name, args]);
    this.#whole ||= name === 'push' && !isReset;
    // No answer could be given without the session.
    if (name === 'destroy' && stream.session!.destroyed) this.drop();
    return name === 'push' || name === 'read' ? null : stream;
  }

  /** Gives the stream to `deliver`, and then plays what it has missed. */
  start(deliver: () => void): void {
    this.#release();
    try {
      deliver();
    } finally {
      // Trailers would overtake the data that has been buffered.
      if (this.#ending.some(([name]) => name === 'emit')) afterTurns(1, () => this.#play(this.#ending));
      else this.#play(this.#ending);
      if (this.#resetAt < Infinity) afterTurns(2, () => this.#playReset());
    }
  }

  /** For a stream that the app will never see. It needs a listener for its errors. */
  discard(): void {
    this.#release();
    this.#play(this.#ending);
    if (this.#resetAt < Infinity) this.#playReset();
  }

  drop(): void {
    this.#stream.on('error', ignore);
    this.discard();
    this.permit?.cancel();
  }

  #release(): void {
    this.#stream[HELD] = undefined;
    this.#connection.remove(this);
  }

  #play(steps: readonly Step[]): void {
    for (const [name, args] of steps) (this.#stream as unknown as Methods)[name](...args);
  }

  #playReset(): void {
    const stream = this.#stream;
    // A reset aborts only an answer that has not ended.
    const answered = stream.writableEnded;
    for (const key of Object.keys(UNRESET)) if (!answered || key !== 'aborted') Reflect.deleteProperty(stream, key);
    this.#play(this.#resetting.filter(([name, args]) => !answered || (name !== 'end' && args[0] !== 'aborted')));
    // After a reset with no error, Node waits for the body to be read, and for writes that now cannot finish.
    if (stream.readable) stream.once('end', () => afterTurns(1, () => stream.destroy()));
    else stream.destroy();
  }
}

function ignore(): void {}
