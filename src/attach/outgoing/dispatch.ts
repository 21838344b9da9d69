// Follows each request of one copy of undici, from `fetch` or from undici's own API. A listed host's protection applies
// at the first dispatcher that a request meets. The lease is taken at the first that has connections of its own.
import { outcomeOfAbort } from '../../outbound/outcome.ts';
import { workContext } from '../../platform/context.ts';
import { replaceMethod } from '../replace-method.ts';
import { headersFor, refusalError, type OutgoingDependencies } from './call.ts';
import { connectionsOf, type Connections } from './connections.ts';
import { hostFinder } from './destinations.ts';
import { followBody } from './dispatch-body.ts';
import {
  isPlain,
  LEASED,
  marked,
  mayNeverEnd,
  mergeHeaders,
  PASSED,
  snapshot,
  unmarkedIfRedirected,
  type Options,
} from './dispatch-options.ts';
import { failHandler, isComplete, ObservedHandler, offerAbort, type Handler } from './handler.ts';
import { Passage } from './passage.ts';
import { hurryWaitsOf, Wait } from './wait.ts';

export interface Dispatcher {
  readonly closed: boolean;
  readonly destroyed: boolean;
  dispatch(this: Dispatcher, options: Options, handler: Handler): boolean;
  close(this: Dispatcher, ...values: unknown[]): unknown;
  destroy(this: Dispatcher, ...values: unknown[]): unknown;
}

/** One request at one dispatcher. */
interface Step {
  readonly dispatcher: Dispatcher;
  readonly dispatch: Dispatcher['dispatch'];
  readonly connections: Connections | undefined;
  readonly passage: Passage;
}

/** `base` is the prototype that all the copy's dispatchers share. */
export function hookDispatchers(base: Dispatcher, { hosts, queues, reporter }: OutgoingDependencies): () => void {
  const findHost = hostFinder(queues);
  // Kept on the dispatcher, since `compose()` gives a proxy of it, which a WeakMap would take for another.
  const CONNECTIONS = Symbol('spillway.connections');
  type Known = Dispatcher & { readonly [CONNECTIONS]?: Connections | undefined };

  function connectionsAt(dispatcher: Known): Connections | undefined {
    if (!(CONNECTIONS in dispatcher)) {
      Object.defineProperty(dispatcher, CONNECTIONS, { value: connectionsOf(dispatcher, queues) });
    }
    return dispatcher[CONNECTIONS];
  }

  /** Undefined if there is nothing to do here. Bad arguments and closed dispatchers are left for undici to refuse. */
  function begin(dispatcher: Dispatcher, options: Options, handler: Handler): Passage | undefined {
    if (typeof options !== 'object' || options === null || options.method === 'CONNECT') return undefined;
    const connections = connectionsAt(dispatcher);
    const admitted = options[PASSED] !== undefined;
    const protection = admitted ? undefined : hosts().findOrigin(String(options.origin ?? connections?.origin));
    const leases = connections !== undefined && queues.active && isPlain(options);
    if (!protection && !leases) return undefined;
    if (dispatcher.closed || dispatcher.destroyed || !isComplete(handler, Boolean(options.upgrade))) return undefined;
    const isListed = admitted || protection !== undefined;
    const destination = leases
      ? (connections.pool() ?? (isListed ? undefined : findHost(connections.name)))
      : undefined;
    return new Passage(protection?.begin(workContext.getStore()), destination);
  }

  const hookDispatch = (original: Dispatcher['dispatch']): Dispatcher['dispatch'] =>
    function dispatch(this: Known, options, handler) {
      if (options?.[PASSED] === LEASED) return original.call(this, options, handler);
      let passage: Passage | undefined;
      try {
        options = unmarkedIfRedirected(options);
        passage = begin(this, options, handler);
      } catch (error) {
        reporter.fault('outgoing-undici', error);
      }
      if (!passage) return original.call(this, options, handler);
      const step = { dispatcher: this, dispatch: original, connections: this[CONNECTIONS], passage };
      return passage.waiting ? holdBack(step, snapshot(options), handler) : send(step, options, handler);
    };

  const hookEnding = (original: Dispatcher['close']): Dispatcher['close'] =>
    function end(this: Known, ...values) {
      const connections = this[CONNECTIONS];
      if (connections) {
        connections.close();
        hurryWaitsOf(connections);
      }
      return original.apply(this, values);
    };

  const restores = [
    replaceMethod(base, 'dispatch', hookDispatch),
    replaceMethod(base, 'close', hookEnding),
    replaceMethod(base, 'destroy', hookEnding),
  ];
  return () => restores.forEach((restore) => restore());
}

function send({ dispatcher, dispatch, connections, passage }: Step, options: Options, handler: Handler): boolean {
  const { call } = passage;
  if (call?.refusal) {
    failHandler(handler, refusalError(call));
    // False would promise a `drain` event.
    return true;
  }
  try {
    // Not every version of undici says when a body has been sent.
    if (mayNeverEnd(options)) passage.uploads(() => true);
    const added = call && headersFor(workContext.getStore());
    const passed = marked(options, added && !connections ? { origin: options.origin } : LEASED);
    if (added) passed.headers = mergeHeaders(options.headers, added);
    if (call?.capped) passed.body = followBody(options.body, call);
    return dispatch.call(dispatcher, passed, new ObservedHandler(handler, passage));
  } catch (error) {
    passage.failed('abandoned');
    throw error;
  }
}

function holdBack(step: Step, options: Options, handler: Handler): boolean {
  const { dispatcher, connections, passage } = step;
  const wait = new Wait(passage, connections ?? dispatcher, () => {
    try {
      send(step, options, handler);
    } catch (error) {
      failHandler(handler, error);
    }
  });
  if (passage.wouldBeUnderWay) {
    wait.limitTo(options.headersTimeout ?? connections!.headersTimeoutMs, () => (options.headersTimeout = 1));
  }
  // The turn often comes inside another request's `onError`, where a Client asserts that nothing joins its queue.
  passage.whenDecided(() => void Promise.resolve().then(() => wait.resume()));
  offerAbort(handler, (reason) => {
    if (!wait.cancel()) return false;
    passage.failed(outcomeOfAbort(reason));
    return true;
  });
  return !connections?.busy;
}
