import type { ConnectionOptions } from 'node:tls';
import { type Answer, Connection } from './connection.ts';
import type { WireRequest } from './request.ts';

// Node servers close a connection after 5 idle seconds, and a request sent just then would be lost.
const MAX_IDLE_MS = 4000;
// Few enough at once to fit any listen backlog.
const OPEN_BATCH = 64;
const OPEN_TIMEOUT_MS = 10_000;

/** The answer to a request that found every allowed connection busy. */
export const NO_CONNECTION = 'no free connection';
export const TIMEOUT = 'timeout';

/** Keep-alive connections to one origin. Like a reverse proxy, it opens another whenever all are busy. */
export class Pool {
  readonly #url: URL;
  readonly #tls: ConnectionOptions | undefined;
  readonly #maxConnections: number;
  readonly #all = new Set<Connection>();
  /** Longest idle first, so that every connection stays in use. */
  readonly #idle: Connection[] = [];

  constructor(url: URL, tls: ConnectionOptions | undefined, maxConnections: number) {
    this.#url = url;
    this.#tls = tls;
    this.#maxConnections = maxConnections;
  }

  /** Opens connections ahead of need, and throws if the target cannot be reached. */
  async open(count: number): Promise<void> {
    for (let left = Math.min(count, this.#maxConnections); left > 0; left -= OPEN_BATCH) {
      const batch = Array.from({ length: Math.min(left, OPEN_BATCH) }, () => this.#connect());
      const timer = setTimeout(() => this.close(TIMEOUT), OPEN_TIMEOUT_MS);
      const failure = (await Promise.all(batch.map((connection) => connection.opened))).find(Boolean);
      clearTimeout(timer);
      if (failure) {
        this.close(failure);
        throw new Error(`Cannot connect to ${this.#url.origin}: ${failure}`);
      }
      this.#idle.push(...batch);
    }
    for (const connection of this.#idle) connection.idleSinceMs = performance.now();
  }

  /** A client that times out closes its connection, as HTTP/1 has no other way to give up. */
  send(request: WireRequest, timeoutMs: number | undefined, onAnswer: (answer: Answer) => void): void {
    const connection = this.#take(request.keepAlive);
    if (!connection) return onAnswer(NO_CONNECTION);
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => connection.close(TIMEOUT), timeoutMs);
    connection.send(request, (answer) => {
      clearTimeout(timer);
      connection.idleSinceMs = performance.now();
      if (!connection.closed) this.#idle.push(connection);
      onAnswer(answer);
    });
  }

  /** Requests in progress get `answer`. */
  close(answer: Answer): void {
    for (const connection of this.#all) connection.close(answer);
  }

  #take(reuse: boolean): Connection | undefined {
    const staleBeforeMs = performance.now() - MAX_IDLE_MS;
    while (reuse && this.#idle.length > 0) {
      const connection = this.#idle.shift()!;
      if (connection.idleSinceMs < staleBeforeMs) connection.close('idle');
      if (!connection.closed) return connection;
    }
    return this.#all.size < this.#maxConnections ? this.#connect() : undefined;
  }

  #connect(): Connection {
    const connection = new Connection(this.#url, this.#tls, (closed) => this.#all.delete(closed));
    this.#all.add(connection);
    return connection;
  }
}
