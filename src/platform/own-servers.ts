import type { Server } from 'node:net';

const EXCLUDED = Symbol.for('spillway.excluded');

/** Keeps a server of the agent's own from being gated, paced or counted. */
export function exclude(server: Server): void {
  Object.defineProperty(server, EXCLUDED, { value: true });
}

export function isExcluded(server: Server): boolean {
  return EXCLUDED in server;
}
