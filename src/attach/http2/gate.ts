import type { IncomingHttpHeaders, ServerHttp2Session } from 'node:http2';
import type { Server } from 'node:net';
import type { Transport } from '../../engine/transport.ts';
import { workContext } from '../../platform/context.ts';
import { answerFor } from '../answer.ts';
import { bodyReceived } from '../body.ts';
import { GrpcJsWatcher } from './grpc-js.ts';
import { grpcRefusal, isGrpc } from './grpc.ts';
import { EXCHANGE, Http2Exchange, type Stream } from './exchange.ts';
import { addHeaders, headerObject, isWatched, watchLateResponses } from './watch.ts';
import { type Deliver, gateListeners, setListener } from '../listeners.ts';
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

  function admit(deliver: Deliver, stream: Stream, headers: IncomingHttpHeaders, flags: number, raw: string[]): void {
    // A stream passes from its session to its server, and an app may emit it again, or emit a mock.
    if (!isWatched(stream) || !headers || stream[EXCHANGE] !== undefined) return deliver(stream, headers, flags, raw);
    const exchange = (stream[EXCHANGE] = new Http2Exchange(deliver, stream, headers, flags, raw));
    const permit = engine.requests.admit(exchange, exchange, transport);
    if (permit?.waiting) exchange.hold(permit);
  }

  gateListeners(server, 'stream', admit);
  setListener(server, 'session', (session: ServerHttp2Session) => {
    // The first listener is Node's own, which only tells the server. The app adds its own during this event.
    process.nextTick(() => session.listenerCount('stream') > 1 && gateListeners(session, 'stream', admit));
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
    received: ({ awaitsBody, stream }) => (awaitsBody ? bodyReceived(stream) : undefined),
    start(exchange, work) {
      const { claim } = work;
      if (claim?.headers.length) addHeaders(exchange.stream, claim.headers);
      if (!needsContext(attachment, work)) return runListeners(exchange, watcher);
      const context = new RequestContext(work, exchange);
      emitWithin(context, exchange.stream);
      workContext.run(context, runListeners, exchange, watcher);
    },
    refuse(exchange, { claim }, refusal, redirect) {
      const { stream } = exchange;
      stream.on('error', ignore);
      if (stream.closed || stream.destroyed) return;
      // Node then resets only this stream, without an error, which stops any upload. The session lives.
      if (isGrpc(exchange.headers)) {
        return stream.respond(headerObject(claim?.headers ?? [], grpcRefusal(refusal)), { endStream: true });
      }
      const answer = answerFor(exchange, refusal, redirect, claim?.headers, attachment.engine.policy.corsOrigins);
      stream.respond(headerObject(answer.headers, { ':status': answer.status }));
      if (!stream.writableEnded) stream.end(answer.body);
    },
    // The stream's own methods report the end.
    watch: (exchange, permit) => exchange.own(permit),
  };
}

function ignore(): void {}
