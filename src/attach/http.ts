import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server } from 'node:net';
import type { Ending, Handle, Progress, Terms, Transport } from '../engine/transport.ts';
import { workContext } from '../platform/context.ts';
import { answerFor } from './answer.ts';
import { bodyReceived, hasBody, hasRoom } from './body.ts';
import { type Deliver, gateEvent } from './events.ts';
import { hasSentHead, owesContinue, serverOf } from './node-internals.ts';
import { admitInOrder, clientGaveUp, leaveLine, waitedInLineMs, watchClosing } from './pipeline.ts';
import { attachClaim, hasClaim } from './quota-headers.ts';
import { defineMethod, replaceMethod } from './replace-method.ts';
import { type Attachment, emitWithin, needsContext, RequestContext } from './request-context.ts';
import { gateUpgrades } from './upgrade.ts';

const PERMIT = Symbol('spillway.permit');
const STARTED = Symbol('spillway.started');
/** True while Node's own 100 Continue is held back, and false once it has been sent. */
const UNINVITED = Symbol('spillway.uninvited');
/** The events on which Node delivers a request with its response. */
const EVENTS = ['request', 'checkContinue', 'checkExpectation'];

type Response = ServerResponse & { [PERMIT]?: Handle; [STARTED]?: true; [UNINVITED]?: boolean };

const gated = new WeakSet<Server>();
let holdingInvitations = false;
/** The answer whose handler is running. Marking each answer instead would change its shape, which slows Node. */
let current: Response | undefined;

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
  if (response.destroyed || request.socket?.destroyed) return 'gone';
  if (hasSentHead(response)) return 'streaming';
  // A body that the app is not reading fills its buffer. An empty buffer means that the client is slow.
  return request.complete || !hasRoom(request) ? 'working' : 'uploading';
}

function received(response: Response): Promise<void> | undefined {
  const { req: request } = response;
  const isComing = hasBody(request) && !owesContinue(response) && !request.complete && hasRoom(request);
  return isComing ? bodyReceived(request) : undefined;
}

function onEnded(this: Response): void {
  this[PERMIT]!.finish(endingOf(this));
}

/** With no listener for `checkContinue`, Node invites the upload before the request can be admitted. */
function holdInvitations(): void {
  if (holdingInvitations) return;
  holdingInvitations = true;
  const { prototype } = process.getBuiltinModule('node:http').ServerResponse;
  replaceMethod(prototype, 'writeContinue', (original) => {
    return function writeContinue(this: Response, callback) {
      const server = owesContinue(this) && this[UNINVITED] === undefined ? serverOf(this.req.socket) : undefined;
      const isNodes = server && gated.has(server) && !this[STARTED] && server.listenerCount('checkContinue') === 0;
      if (isNodes) this[UNINVITED] = true;
      else original.call(this, callback);
    };
  });
}

/** Node calls a handler before it has parsed the request's end, so a handler that closes its server is never idle. */
function spareCurrent(server: Server): void {
  const { closeIdleConnections } = server as { closeIdleConnections?: () => void };
  if (!closeIdleConnections) return;
  defineMethod(server, 'closeIdleConnections', function (this: Server) {
    const ended = current?.finished ? current : undefined;
    if (ended) ended.finished = false;
    try {
      closeIdleConnections.call(this);
    } finally {
      if (ended) ended.finished = true;
    }
  });
}

/** An HTTP/2 request was admitted as a stream, and an app may emit a request again, or emit a mock. */
function isNew(request: IncomingMessage, response: Response): boolean {
  if (request?.httpVersionMajor !== 1 || response?.req !== request) return false;
  return response !== current && !response[PERMIT] && !response[STARTED] && !hasClaim(response);
}

/** Gates a server's HTTP/1 requests, on every event that delivers one. */
export function gateHttp1(server: Server, attachment: Attachment): void {
  if (!gated.has(server)) spareCurrent(server);
  gated.add(server);
  holdInvitations();
  for (const event of EVENTS) gateRequests(server, event, attachment);
  gateUpgrades(server, attachment);
  watchClosing(server);
}

function gateRequests(server: Server, event: string, attachment: Attachment): void {
  const { engine } = attachment;
  const { requests } = engine;
  /** Listeners of the other events often emit `request` in their turn, at any time. */
  const isPassedOn = event !== 'request';
  let deliver: Deliver;

  function deliverWithin(terms: Terms, response: Response): void {
    const context = new RequestContext(terms, response);
    if ((terms.usage || terms.deferral) && hasBody(response.req)) emitWithin(context, response.req);
    workContext.run(context, deliver, response.req, response);
  }

  const transport: Transport<Response> = {
    progress,
    received,
    gaveUp: ({ req: request }) => clientGaveUp(request),
    waitedMs: ({ req: request }) => waitedInLineMs(request),
    start(response, terms) {
      leaveLine(response.req);
      if (isPassedOn) response[STARTED] = true;
      if (terms.claim) attachClaim(response, terms.claim);
      if (response[UNINVITED]) {
        response[UNINVITED] = false;
        response.writeContinue();
      }
      const outer = current;
      current = response;
      try {
        if (needsContext(attachment, terms)) deliverWithin(terms, response);
        else deliver(response.req, response);
      } finally {
        current = outer;
      }
    },
    refuse(response, { claim }, refusal, redirect) {
      const { req: request } = response;
      const { status, headers, body } = answerFor(request, refusal, redirect, claim?.headers, engine.policy);
      try {
        // Not chained: restify replaces `writeHead`, for every server, with one that returns nothing.
        response.writeHead(status, headers);
        // Node reads and drops any body, so the connection stays open and in step.
        response.end(body);
      } finally {
        // If nothing was written, the engine serves the request instead. No handler could use half an answer.
        if (response.headersSent) leaveLine(request);
        if (response.headersSent && !response.writableEnded) response.destroy();
      }
    },
    // `finish` would wait for a slow reader, and never comes once the client has left.
    watch(response, permit) {
      response[PERMIT] = permit;
      response.on('prefinish', onEnded);
    },
  };

  gateEvent(server, event, (toListeners, ...args: unknown[]) => {
    const request = args[0] as IncomingMessage;
    const response = args[1] as Response;
    if (!isNew(request, response)) return toListeners(...args);
    deliver = toListeners;
    admitInOrder(requests, request, response, response, transport);
    return true;
  });
}
