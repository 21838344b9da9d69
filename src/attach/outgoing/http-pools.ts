// An http.Agent with a finite `maxSockets` has a pool of that size for each origin.
import type { Agent, ClientRequest, RequestOptions } from 'node:http';
import type { ResourceQueues } from '../pools/queues.ts';
import { SocketPool, type Destination } from './destinations.ts';
import { RecentlyUsed } from './recently-used.ts';

export interface PoolingAgent extends Agent {
  getName(options: RequestOptions): string;
}

export class AgentPools {
  readonly #queues: ResourceQueues;
  readonly #tables = new WeakMap<Agent, RecentlyUsed<SocketPool>>();

  constructor(queues: ResourceQueues) {
    this.#queues = queues;
  }

  find(agent: PoolingAgent, request: ClientRequest, options: RequestOptions, name: string): Destination | undefined {
    // Node accepts text and fractions.
    const size = Math.ceil(agent.maxSockets);
    if (!(size > 0 && size < Infinity)) return undefined;
    let table = this.#tables.get(agent);
    if (!table) this.#tables.set(agent, (table = new RecentlyUsed()));
    // Node counts sockets apart by local address and TLS settings too, and takes the server name from the Host header.
    // One queue for them all would let fewer calls through than the agent does.
    const key = agent.getName(options) + (request.protocol === 'https:' ? request.getHeader('host') : '');
    return (table.get(key) ?? table.set(key, new SocketPool(this.#queues, name))).destination(size);
  }

  /** An agent still works after `destroy()`, and then gets new pools. */
  close(agent: Agent): void {
    const table = this.#tables.get(agent);
    this.#tables.delete(agent);
    for (const pool of table?.values() ?? []) pool.close();
  }
}

/**
 * At `maxTotalSockets`, Node opens a socket for a queued origin only when another is freed or closed. A request that
 * was held back may have missed the last such moment, and would then wait for as long as the idle sockets live.
 */
export function makeRoom(agent: Agent): void {
  if (!(agent.maxTotalSockets < Infinity)) return;
  if (Object.keys(agent.requests).every((name) => agent.sockets[name]?.length)) return;
  const idle = Object.values(agent.freeSockets).flat();
  idle.find((socket) => !socket!.destroyed)?.destroy();
}
