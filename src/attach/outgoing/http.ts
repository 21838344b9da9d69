// Finds every node:http and node:https request. The hooks are on prototypes, so it does not matter how or when the app
// got hold of `request`, or which agent it uses.
import type { RequestOptions } from 'node:http';
import type { Socket } from 'node:net';
import type { Hosts } from '../../outbound/hosts.ts';
import type { Protection } from '../../outbound/protection.ts';
import { workContext } from '../../platform/context.ts';
import { replaceMethod } from '../replace-method.ts';
import type { OutgoingDependencies } from './call.ts';
import { hostFinder, resourceName } from './destinations.ts';
import { Backlogs } from './http-backlog.ts';
import { AgentPools, makeRoom, type PoolingAgent } from './http-pools.ts';
import { holdBack, prepare, watch, WATCH, type Request } from './http-request.ts';
import { OWN_CALL } from './own-call.ts';
import { Passage } from './passage.ts';
import { hurryWaitsOf } from './wait.ts';

type Options = RequestOptions & { readonly [OWN_CALL]?: true };

interface Agent extends PoolingAgent {
  readonly options: Options;
  addRequest(this: Agent, request: Request, options: Options, ...legacy: unknown[]): void;
}

interface Target {
  readonly host: string;
  readonly port: number;
  readonly listed: Hosts<Protection>;
  readonly name: string;
  readonly protection: Protection | undefined;
}

export function hookHttp({ hosts, queues, reporter }: OutgoingDependencies): () => void {
  const http = process.getBuiltinModule('node:http');
  const pools = new AgentPools(queues);
  const backlogs = new Backlogs();
  const findHost = hostFinder(queues);
  let last: Target | undefined;

  /** Calls mostly come in runs to one host, whose name then need not be built and looked up again. */
  function targetOf(host: string, port: number): Target {
    const listed = hosts();
    if (last?.host === host && last.port === port && last.listed === listed) return last;
    return (last = { host, port, listed, name: resourceName(host, port), protection: listed.find(host, port) });
  }

  /** Undefined if the request is none of ours. */
  function begin(request: Request, agent?: Agent, options?: Options): Passage | undefined {
    try {
      if (request[WATCH] !== undefined) return undefined;
      request[WATCH] = null;
      if (request.destroyed || request.socketPath || request.method === 'CONNECT' || options?.[OWN_CALL]) {
        return undefined;
      }
      const { name, protection } = targetOf(request.host, Number(options?.port ?? portOf(request)));
      const pool = agent && queues.active ? pools.find(agent, request, options!, name) : undefined;
      const destination = pool ?? (queues.active && !protection ? findHost(name) : undefined);
      if (!protection && !destination) return undefined;
      const passage = new Passage(protection?.begin(workContext.getStore()), destination);
      watch(request, passage);
      return passage;
    } catch (error) {
      reporter.fault('outgoing-http', error);
      return undefined;
    }
  }

  function addLater(agent: Agent, request: Request, options: Options, passage: Passage, add: () => void): void {
    backlogs.add(agent, request, agent.getName({ ...options, ...agent.options }));
    request[WATCH]!.whenClosed = () => backlogs.remove(agent, request);
    const send = (): void => {
      backlogs.remove(agent, request);
      add();
      backlogs.hiddenFrom(() => makeRoom(agent));
    };
    holdBack(request, passage, send, undefined);
  }

  const agents = http.Agent.prototype as Agent;
  const restores = [
    () => backlogs.close(),
    replaceMethod(
      agents,
      'addRequest',
      (original) =>
        function addRequest(request, options, ...legacy) {
          // In the legacy form, `options` is the host. Such a request is seen when it gets its socket.
          const passage = typeof options === 'object' ? begin(request, this, options) : undefined;
          const add = (): void => backlogs.hiddenFrom(() => original.call(this, request, options, ...legacy));
          if (!passage) return add();
          if (passage.waiting) return addLater(this, request, options, passage, add);
          try {
            if (prepare(request, passage, undefined)) add();
          } catch (error) {
            passage.failed('abandoned');
            throw error;
          }
        },
    ),
    replaceMethod(
      agents,
      'destroy',
      (original) =>
        function destroy(this: Agent) {
          hurryWaitsOf(this);
          pools.close(this);
          return original.call(this);
        },
    ),
    // For `createConnection`, and agents that do not extend Node's. They have connected by now, but sent nothing.
    replaceMethod(
      http.ClientRequest.prototype as Request,
      'onSocket',
      (original) =>
        function onSocket(this: Request, socket: Socket | undefined, error?: Error) {
          const passage = error ? undefined : begin(this);
          if (passage?.waiting) holdBack(this, passage, original.bind(this, socket), socket);
          else if (!passage || prepare(this, passage, socket)) original.call(this, socket, error);
        },
    ),
  ];
  return () => restores.forEach((restore) => restore());
}

function portOf(request: Request): number {
  const port = /:(\d+)$/.exec(String(request.getHeader('host')))?.[1];
  return port ? Number(port) : request.protocol === 'https:' ? 443 : 80;
}
