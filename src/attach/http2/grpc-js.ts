// Two facts that only @grpc/grpc-js knows: whether a method streams, which on the wire looks like a slow unary
// call, and when the handler of a cancelled call ends. Both pass through one private method of its Server. Where
// that is missing or out of reach, as in a bundle, calls are still admitted, and are followed as any other stream.
import { grpcEnding } from './grpc.ts';
import type { Http2Exchange } from './exchange.ts';

type Respond = (error?: { code?: unknown } | null, ...rest: unknown[]) => unknown;
interface Handler {
  readonly type: string;
  func(call: unknown, respond: Respond): unknown;
}
interface GrpcServer {
  _runHandlerForCall?(call: unknown, handler: Handler, ...rest: unknown[]): unknown;
}

const SERVER_FILE = /[\\/]@grpc[\\/]grpc-js[\\/]build[\\/]src[\\/]server\.js$/;
const UNKNOWN_STATUS = 2;

/** Follows the calls of every copy of grpc-js that the app has loaded. It loads none itself. */
export class GrpcJsWatcher {
  /** The exchange whose listeners are running. grpc-js picks the handler before they return. */
  starting: Http2Exchange | undefined = undefined;
  readonly #watched = new WeakSet<GrpcServer>();

  watchLoadedCopies(): void {
    const { cache } = process.getBuiltinModule('node:module').createRequire(import.meta.url);
    for (const file of Object.keys(cache)) {
      if (SERVER_FILE.test(file)) this.#watch(cache[file]?.exports?.Server?.prototype);
    }
  }

  #watch(prototype: GrpcServer | undefined): void {
    const original = prototype?._runHandlerForCall;
    if (!original || this.#watched.has(prototype)) return;
    this.#watched.add(prototype);
    const follow = (handler: Handler): Handler => (this.starting ? followed(handler, this.starting) : handler);
    prototype._runHandlerForCall = function (call, handler, ...rest) {
      return original.call(this, call, follow(handler), ...rest);
    };
  }
}

function followed(handler: Handler, exchange: Http2Exchange): Handler {
  if (handler?.type !== 'unary') {
    exchange.streaming = true;
    return handler;
  }
  exchange.handler = 'not-called';
  return {
    ...handler,
    func(call, respond) {
      exchange.handler = 'called';
      return handler.func(call, (error, ...rest) => {
        exchange.end(error ? grpcEnding(error.code ?? UNKNOWN_STATUS) : 'success');
        return respond(error, ...rest);
      });
    },
  };
}
