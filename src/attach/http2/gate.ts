import type { IncomingHttpHeaders, ServerHttp2Session } from 'node:http2';
import type { Server } from 'node:net';
import type { Transport } from '../../engine/transport.ts';
import { workContext } from '../../platform/context.ts';
import { answerFor } from '../answer.ts';
import { GrpcJsWatcher } from './grpc-js.ts';
import { grpcRefusal, isGrpc } from './grpc.ts';
import { EXCHANGE, Http2Exchange, type Stream } from './exchange.ts';
import { addHeaders, headerObject, isWatched, watchLateResponses } from './watch.ts';
import { type Deliver, gateEvent, observeEvent } from '../events.ts';
import { reportStreamOutcome } from '../quota-outcomes.ts';
import { type Attachment, emitWithin, needsContext, RequestContext } from '../request-context.ts';

let grpcJs: GrpcJsWatcher | undefined;

export function speaksHttp2(server: Server): boolean {
  return 'updateSettings' in server;
}

/** Gates a server's HTTP/2 streams. The compatibility API and gRPC servers are listeners for those. */
export function gateHttp2(server: Server, attachment: Attachment): void {
  const { engine } = attachment;
  const watcher = (grpcJs ??= new GrpcJsWatcher());
  watcher.watchLoadedCopies();
  watchLateResponses();
  const transport = streamTransport(attachment, watcher);

  function admit(deliver: Deliver, ...args: unknown[]): boolean {
    const [stream, headers, flags, raw] = args as [Stream, IncomingHttpHeaders, number, string[]];
    // A stream passes from its session to its server, and an app may emit it again, or emit a mock.
    if (!isWatched(stream) || !headers || stream[EXCHANGE] !== undefined) return deliver(...args);
    const exchange = (stream[EXCHANGE] = new Http2Exchange(deliver, stream, headers, flags, raw));
    const permit = engine.requests.admit(exchange, exchange, transport);
    // One that has been reset already cannot be made to look open, and the engine drops it.
    if (permit?.waiting && !stream.closed) exchange.hold(permit);
    return true;
  }

  gateEvent(server, 'stream', admit);
  observeEvent(server, 'session', (session: ServerHttp2Session) => {
    if (server.listenerCount('session') === 0) return;
    // The first listener is Node's own, which only tells the server.
    gateEvent(session, 'stream', (deliver, ...args: unknown[]) =>
      session.listenerCount('stream') > 1 ? admit(deliver, ...args) : deliver(...args),
    );
  });
}

function runListeners(exchange: Http2Exchange, watcher: GrpcJsWatcher): void {
  watcher.starting = exchange;
  try {
    exchange.start();
  } finally {
    watcher.starting = undefined;
  }
}

function streamTransport(attachment: Attachment, watcher: GrpcJsWatcher): Transport<Http2Exchange> {
  return {
    progress: (exchange) => exchange.progress,
    received: (exchange) => exchange.received(),
    gaveUp: (exchange) => exchange.gaveUp,
    start(exchange, work) {
      const { claim } = work;
      if (claim?.headers.length) addHeaders(exchange.stream, claim.headers);
      if (claim?.awaitsAnswer) reportStreamOutcome(exchange.stream, claim, isGrpc(exchange.headers));
      if (!needsContext(attachment, work)) return runListeners(exchange, watcher);
      const context = new RequestContext(work, exchange);
      emitWithin(context, exchange.stream);
      workContext.run(context, runListeners, exchange, watcher);
    },
    refuse(exchange, { claim }, refusal, redirect) {
      const { stream } = exchange;
      exchange.discard();
      if (stream.closed || stream.destroyed) return;
      // Node then resets only this stream, without an error, which stops any upload. The session lives.
      if (isGrpc(exchange.headers)) {
        return stream.respond(headerObject(claim?.headers ?? [], grpcRefusal(refusal, exchange)), { endStream: true });
      }
      const answer = answerFor(exchange, refusal, redirect, claim?.headers, attachment.engine.policy);
      stream.respond(headerObject(answer.headers, { ':status': answer.status }));
      if (!stream.writableEnded) stream.end(answer.body);
    },
    // The stream's own methods report the end.
    watch: (exchange, permit) => exchange.own(permit),
  };
}
