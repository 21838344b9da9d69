import type { EventEmitter } from 'node:events';

type Listener = ((...args: unknown[]) => unknown) & { listener?: Listener };

/** Calls all of an event's listeners, as `emit` would have. */
export type Deliver = (first: unknown, second?: unknown, third?: unknown, fourth?: unknown) => void;
export type Gatekeeper = (deliver: Deliver, first: never, second: never, third: never, fourth: never) => void;

/** For each emitter and event, the function that replaces its gatekeeper. */
const gated = new WeakMap<EventEmitter, Map<string, (next: Gatekeeper) => void>>();

/**
 * Puts `gatekeeper` between an event and its listeners, present and future. Tracers wrap `emit`, so
 * here the gate is inside their span whichever loaded first.
 *
 * Each listener is swapped for a stand-in whose `listener` property names it, which is how Node marks
 * its own wrappers: `listeners()` and `off()` work as before. The first stand-in speaks for them all.
 * A second call, by an agent that follows a stopped one, replaces the gatekeeper.
 */
export function gateListeners(emitter: EventEmitter, event: string, gatekeeper: Gatekeeper): void {
  const events = gated.get(emitter) ?? new Map<string, (next: Gatekeeper) => void>();
  const replace = events.get(event);
  if (replace) return replace(gatekeeper);
  gated.set(
    emitter,
    events.set(event, (next) => (gatekeeper = next)),
  );

  const standIns = new WeakSet<Listener>();
  let leader: Listener | undefined;
  let listeners: Listener[] = [];
  let swapping = false;
  /** An event during which the leader was replaced. Its successor hears it too, and must not speak again. */
  let spoken: unknown;

  const Emitter = process.getBuiltinModule('node:events');
  const deliver: Deliver = (first, second, third, fourth) => {
    for (const listener of listeners) {
      const result =
        third === undefined
          ? listener.call(emitter, first, second)
          : listener.call(emitter, first, second, third, fourth);
      if (result instanceof Promise && Emitter.captureRejections) {
        result.catch((error) => emitter[Emitter.captureRejectionSymbol]?.(error, event, first, second));
      }
    }
  };

  function standInFor(listener: Listener): Listener {
    // A `once` listener removes itself by identity, and only observes.
    if (listener.listener) return listener;
    const standIn: Listener = (first, second, third, fourth) => {
      if (standIn !== leader || (spoken !== undefined && first === spoken)) return;
      gatekeeper(deliver, first as never, second as never, third as never, fourth as never);
      if (standIn === leader) return;
      spoken = first;
      process.nextTick(() => (spoken = undefined));
    };
    standIn.listener = listener;
    standIns.add(standIn);
    return standIn;
  }

  function recount(): void {
    const present = (emitter.rawListeners(event) as Listener[]).filter((listener) => standIns.has(listener));
    leader = present[0];
    listeners = present.map((standIn) => standIn.listener!);
  }

  function swap(): void {
    const present = emitter.rawListeners(event) as Listener[];
    if (present.every((listener) => listener.listener)) return;
    swapping = true;
    emitter.removeAllListeners(event);
    for (const listener of present) emitter.on(event, standInFor(listener));
    swapping = false;
    recount();
  }

  swap();
  // This fires before the listener has been added.
  emitter.on('newListener', (name) => name === event && !swapping && process.nextTick(swap));
  emitter.on('removeListener', (name) => name === event && !swapping && recount());
}

const ownListeners = new WeakMap<EventEmitter, Map<string, (...args: never[]) => void>>();

/** Puts the agent's listener ahead of the app's, in place of any that a stopped agent left for this event. */
export function setListener(emitter: EventEmitter, event: string, listener: (...args: never[]) => void): void {
  const events = ownListeners.get(emitter) ?? new Map<string, (...args: never[]) => void>();
  const earlier = events.get(event);
  if (earlier) emitter.off(event, earlier as Listener);
  ownListeners.set(emitter, events.set(event, listener));
  emitter.prependListener(event, listener as Listener);
}
