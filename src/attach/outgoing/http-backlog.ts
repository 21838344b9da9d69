// Libraries read `agent.requests` to see that a pool is full. Node serves that list itself, so requests that are held
// back cannot be put there. Instead, everyone but Node reads a copy that includes them.
import type { Agent, ClientRequest } from 'node:http';
import { gateEvent } from '../events.ts';
import { defineMethod } from '../replace-method.ts';

type Lists = Record<string, unknown[]>;

export class Backlogs {
  /** Each agent's held requests, with the name of the list that each would be in. */
  readonly #held = new WeakMap<Agent, Map<ClientRequest, string>>();
  #hidden = 0;

  /** Runs code that changes an agent's own lists. */
  hiddenFrom<Result>(task: () => Result): Result {
    this.#hidden++;
    try {
      return task();
    } finally {
      this.#hidden--;
    }
  }

  add(agent: Agent, request: ClientRequest, name: string): void {
    (this.#held.get(agent) ?? this.#watch(agent)).set(request, name);
  }

  remove(agent: Agent, request: ClientRequest): void {
    this.#held.get(agent)?.delete(request);
  }

  /** Node's `addRequest` is no longer watched, so it must be given the real lists. */
  close(): void {
    this.#hidden = Infinity;
  }

  #watch(agent: Agent): Map<ClientRequest, string> {
    const held = new Map<ClientRequest, string>();
    this.#held.set(agent, held);
    let own = this.hiddenFrom(() => agent.requests as Lists);
    Object.defineProperty(agent, 'requests', {
      get: () => (this.#hidden > 0 || held.size === 0 ? own : merge(own, held)),
      set(lists: Lists) {
        own = lists;
      },
    });
    const { removeSocket } = agent as unknown as { removeSocket(...args: unknown[]): void };
    defineMethod(agent, 'removeSocket', (...args) => this.hiddenFrom(() => removeSocket.apply(agent, args)));
    gateEvent(agent, 'free', (deliver, ...args) => this.hiddenFrom(() => deliver(...args)));
    return held;
  }
}

function merge(own: Lists, held: Map<ClientRequest, string>): Lists {
  const lists = Object.create(null) as Lists;
  for (const [name, list] of Object.entries(own)) lists[name] = [...list];
  for (const [request, name] of held) (lists[name] ??= []).push(request);
  return lists;
}
