// Steps between an emitter and its listeners by way of `emit`. The listeners are left alone, so `listeners()`,
// `once`, `captureRejections`, domains and libraries that wrap each listener, such as zone.js, work as they did.
import type { EventEmitter } from 'node:events';
import { divertListeners } from './node-internals.ts';
import { defineMethod } from './replace-method.ts';

/** Calls an event's listeners, and returns whether it has any. */
export type Deliver = (...args: unknown[]) => boolean;
/** Calls `deliver` now, later or never. Returns what `emit` is to return. */
export type Gatekeeper = (deliver: Deliver, ...args: never[]) => boolean;

type Emit = (this: EventEmitter, ...args: unknown[]) => boolean;
/** `args` begin with the event's name. */
type Interceptor = (next: Emit, args: unknown[]) => boolean;

interface Interception {
  readonly byEvent: Map<unknown, Interceptor>;
  /** The `emit` that would have been called. */
  readonly next: () => Emit;
}

const emitters = process.getBuiltinModule('node:events').prototype as { emit: Emit };
const interceptions = new WeakMap<EventEmitter, Interception>();

function interceptionOf(emitter: EventEmitter): Interception {
  const known = interceptions.get(emitter);
  if (known) return known;
  const byEvent = new Map<unknown, Interceptor>();
  const own = Object.hasOwn(emitter, 'emit') ? (emitter.emit as Emit) : undefined;
  const inherited = Object.getPrototypeOf(emitter) as { emit: Emit };
  // Looked up each time, since a tracer may patch the prototype later.
  const next = (): Emit => own ?? inherited.emit;
  defineMethod(emitter, 'emit', function emit(this: EventEmitter, ...args: unknown[]) {
    const interceptor = byEvent.get(args[0]);
    return interceptor ? interceptor(next(), args) : next().apply(this, args);
  });
  interceptions.set(emitter, { byEvent, next });
  return { byEvent, next };
}

/** Calls `observer` before the event's listeners. It replaces any earlier observer or gatekeeper of that event. */
export function observeEvent(emitter: EventEmitter, event: string, observer: (first: never) => void): void {
  interceptionOf(emitter).byEvent.set(event, (next, args) => {
    observer(args[1] as never);
    return next.apply(emitter, args);
  });
}

/**
 * Puts `gatekeeper` between an event and its listeners, in place of any earlier one. Tracers wrap `emit`, and the
 * gate is inside their span whichever loaded first.
 */
export function gateEvent(emitter: EventEmitter, event: string, gatekeeper: Gatekeeper): void {
  const { byEvent, next: nextEmit } = interceptionOf(emitter);
  const toListeners: Deliver = (...args) => emitters.emit.call(emitter, event, ...args);
  const toWrappers: Deliver = (...args) => nextEmit().call(emitter, event, ...args);
  // A request has two arguments, and spreading them would be most of the gate's cost.
  const ask = (deliver: Deliver, args: unknown[]): boolean =>
    args.length === 3
      ? gatekeeper(deliver, args[1] as never, args[2] as never)
      : gatekeeper(deliver, ...(args.slice(1) as never[]));
  /** False once a wrapper has kept the event, to emit it later or never. Only from outside can that be gated. */
  let wrappersPassOn = true;

  byEvent.set(event, (next, args) => (next === emitters.emit ? ask(toListeners, args) : askWithin(next, args)));

  function askWithin(next: Emit, args: unknown[]): boolean {
    if (!wrappersPassOn || emitter.listenerCount(event) === 0) return ask(toWrappers, args);
    let reached = false;
    const restore = divertListeners(emitter, event, (...passed) => {
      reached = true;
      restore();
      ask(toListeners, [event, ...passed]);
    });
    try {
      return next.apply(emitter, args);
    } finally {
      if (!reached) {
        restore();
        wrappersPassOn = false;
      }
    }
  }
}
