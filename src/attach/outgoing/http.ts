// Holds a node:http or node:https request back by delaying its socket, as a full agent does. The hooks are on
// prototypes, so it does not matter how or when the app got hold of `request`, or which agent it uses.
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Call } from '../../outbound/call.ts';
import { isTimeout, outcomeOfClientError } from '../../outbound/outcome.ts';
import type { Protection } from '../../outbound/protection.ts';
import { workContext } from '../../platform/context.ts';
import { replaceMethod } from '../replace-method.ts';
import { headersFor, refusalError, type Headers, type OutgoingDependencies } from './call.ts';

const SEEN = Symbol('spillway.seen');

/** A ClientRequest, with the members that Node has long had but does not declare. */
interface Request extends ClientRequest {
  [SEEN]?: true;
  socketPath?: string;
  _header: string | null;
  outputData: { data: unknown }[];
  outputSize: number;
  onSocket(socket: Socket | undefined, error?: Error): void;
}

interface Agent {
  addRequest(this: Agent, request: Request, options: { host?: string; port?: unknown }, ...rest: unknown[]): void;
}

export function hookHttp({ hosts, reporter }: OutgoingDependencies): () => void {
  const http = process.getBuiltinModule('node:http');

  /** False if the request is none of ours, and the caller should carry on with it. */
  function takeOver(request: Request, find: () => Protection | undefined, send: () => void, socket?: Socket): boolean {
    let call: Call;
    try {
      if (request[SEEN] || request.destroyed || request.socketPath || request.method === 'CONNECT') return false;
      const protection = find();
      request[SEEN] = true;
      if (!protection) return false;
      call = protection.begin(workContext.getStore());
    } catch (error) {
      reporter.fault('outgoing-http', error);
      return false;
    }
    follow(request, call, send, socket);
    return true;
  }

  const restoreAgent = replaceMethod(
    http.Agent.prototype as unknown as Agent,
    'addRequest',
    (original) =>
      function addRequest(request, options, ...rest) {
        const send = (): void => original.call(this, request, options, ...rest);
        if (!takeOver(request, () => hosts().find(request.host, Number(options.port)), send)) send();
      },
  );
  // For `createConnection`, and agents that do not extend Node's. They have connected by now, but sent nothing.
  const restoreRequest = replaceMethod(
    http.ClientRequest.prototype as Request,
    'onSocket',
    (original) =>
      function onSocket(this: Request, socket, error) {
        if (this[SEEN] || error) return original.call(this, socket, error);
        const send = (): void => original.call(this, socket);
        if (!takeOver(this, () => hosts().find(this.host, portOf(this)), send, socket)) send();
      },
  );
  return () => {
    restoreAgent();
    restoreRequest();
  };
}

function portOf(request: Request): number {
  const port = /:(\d+)$/.exec(String(request.getHeader('host')))?.[1];
  return port ? Number(port) : request.protocol === 'https:' ? 443 : 80;
}

function follow(request: Request, call: Call, send: () => void, socket: Socket | undefined): void {
  const context = workContext.getStore();
  const fail = (error?: Error): void => request.onSocket(socket, error);
  const start = (): void => {
    if (call.refusal) return fail(refusalError(call));
    writeHeaders(request, headersFor(context));
    try {
      send();
    } catch (error) {
      call.finish('abandoned');
      throw error;
    }
    call.uploading = () => !request.writableEnded;
  };
  observe(request, call, fail);
  if (!call.waiting) return start();

  // Proxy agents build the head anew from the request's own headers, so they must be there too.
  writeHeaders(request, headersFor(context));
  const drop = (error: Error): void => void request.destroy(error);
  socket?.on('error', drop);
  call.whenDecided(() => {
    socket?.off('error', drop);
    try {
      start();
    } catch (error) {
      // Node would have thrown this from `request()`, which has long returned.
      fail(error as Error);
    }
  });
}

/** Listeners would change what Node does with an unheard error or response, so this wraps the methods instead. */
function observe(request: Request, call: Call, fail: (error?: Error) => void): void {
  const { emit, destroy } = request;
  let timedOut = false;
  request.emit = function (this: Request, event: string | symbol, value?: unknown): boolean {
    if (event === 'response' || event === 'upgrade') {
      const { statusCode, headers } = value as IncomingMessage;
      call.answered(statusCode!, headers['retry-after']);
    } else if (event === 'error') call.finish(outcomeOfClientError(value));
    else if (event === 'close') call.finish('abandoned');
    else if (event === 'timeout') timedOut = true;
    // oxlint-disable-next-line prefer-rest-params
    return Reflect.apply(emit, this, arguments) as boolean;
  };
  request.destroy = function (this: Request, error?: Error): Request {
    const { waiting } = call;
    call.finish(timedOut || isTimeout(error) ? 'timeout' : 'abandoned');
    destroy.call(this, error);
    // Node reports a destroyed request only when its socket comes.
    if (waiting) fail();
    return this;
  };
}

/** The head is fixed as text by the first write, but it is still in the request's buffer until there is a socket. */
function writeHeaders(request: Request, headers: Headers): void {
  const before = request._header;
  if (!before) {
    for (const name in headers) request.setHeader(name, headers[name]!);
    return;
  }
  const kept = before
    .split('\r\n')
    .filter((line) => line && !Object.hasOwn(headers, line.split(':')[0]!.toLowerCase()));
  const head = [...kept, ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`), '\r\n'].join('\r\n');
  request._header = head;
  const first = request.outputData[0];
  if (typeof first?.data !== 'string' || !first.data.startsWith(before)) return;
  first.data = head + first.data.slice(before.length);
  request.outputSize += head.length - before.length;
}
