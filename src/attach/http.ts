import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server } from 'node:net';
import type { Ending, Handle, Progress, Terms, Transport } from '../engine/transport.ts';
import { workContext } from '../platform/context.ts';
import { answerFor } from './answer.ts';
import { bodyReceived, hasBody, hasRoom } from './body.ts';
import { type Deliver, gateListeners, setListener } from './listeners.ts';
import { addQuotaHeaders } from './quota-headers.ts';
import { type Attachment, emitWithin, needsContext, RequestContext } from './request-context.ts';

const PERMIT = Symbol('spillway.permit');
const AWAITS_CONTINUE = Symbol('spillway.awaitsContinue');

type Response = ServerResponse & { [PERMIT]?: Handle; [AWAITS_CONTINUE]?: boolean; _headerSent?: boolean };

/** https and HTTP/2 servers are not `http.Server`s, but each that speaks HTTP/1 has this setting. */
export function speaksHttp1(server: Server): boolean {
  return 'requestTimeout' in server || 'updateSettings' in server;
}

/** Only an answer that took work counts as throughput. */
function endingOf({ statusCode }: Response): Ending {
  return statusCode >= 500 || statusCode === 429 ? 'failure' : 'success';
}

function progress(response: Response): Progress {
  if (response.writableEnded) return endingOf(response);
  const { req: request } = response;
  if (response.destroyed || request.socket.destroyed) return 'gone';
  // `headersSent` is true from `writeHead` on, though nothing is sent until the first write.
  if (response._headerSent) return 'streaming';
  // A body that the app is not reading fills its buffer. An empty buffer means that the client is slow.
  return request.complete || !hasRoom(request) ? 'working' : 'uploading';
}

function onEnded(this: Response): void {
  this[PERMIT]!.finish(endingOf(this));
}

function invite(response: Response): void {
  response[AWAITS_CONTINUE] = false;
  response.writeContinue();
}

/** With no listener for `checkContinue`, Node would invite the upload before the request has been admitted. */
function postponeInvitation(this: Server, request: IncomingMessage, response: Response): void {
  if (this.listenerCount('checkContinue') > 1) return;
  if (request.httpVersionMajor === 1) response[AWAITS_CONTINUE] = true;
  else response.writeContinue();
  this.emit('request', request, response);
}

/** Gates a server's HTTP/1 requests. */
export function gateHttp1(server: Server, attachment: Attachment): void {
  const { engine } = attachment;
  const { requests } = engine;
  let deliver: Deliver;
  /** The answer whose handler is running. Marking each answer instead would change its shape, which slows Node. */
  let current: Response | undefined;

  function deliverWithin(terms: Terms, response: Response): void {
    const context = new RequestContext(terms, response);
    if (terms.usage && hasBody(response.req)) emitWithin(context, response.req);
    workContext.run(context, deliver, response.req, response);
  }

  const transport: Transport<Response> = {
    progress,
    received: ({ req: request, [AWAITS_CONTINUE]: awaitsContinue }) =>
      hasBody(request) && !awaitsContinue && !request.complete && hasRoom(request) ? bodyReceived(request) : undefined,
    start(response, terms) {
      if (terms.claim) addQuotaHeaders(response, terms.claim.headers);
      if (response[AWAITS_CONTINUE]) invite(response);
      current = response;
      try {
        if (needsContext(attachment, terms)) deliverWithin(terms, response);
        else deliver(response.req, response);
      } finally {
        current = undefined;
      }
    },
    refuse(response, { claim }, refusal, redirect) {
      const { status, headers, body } = answerFor(
        response.req,
        refusal,
        redirect,
        claim?.headers,
        engine.policy.corsOrigins,
      );
      // Node reads and drops any body, so the connection stays open and in step.
      response.writeHead(status, headers).end(body);
    },
    // `finish` would wait for a slow reader, and never comes once the client has left.
    watch(response, permit) {
      response[PERMIT] = permit;
      response.on('prefinish', onEnded);
    },
  };

  gateListeners(server, 'request', (toListeners, request: IncomingMessage, response: Response) => {
    deliver = toListeners;
    // An HTTP/2 request was admitted as a stream, and an app may emit a request again, or emit a mock.
    if (request?.httpVersionMajor !== 1 || response?.req !== request || response === current || response[PERMIT])
      return deliver(request, response);
    requests.admit(request, response, transport);
  });

  setListener(server, 'checkContinue', postponeInvitation);
}
