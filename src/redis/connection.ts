import type { Cluster, Redis } from 'ioredis';
import { backgroundClock } from '../platform/clock.ts';
import type { RedisSettings } from '../policy/policy.ts';
import { createClient, type RedisClient, silenceMsOf } from './client.ts';
import { dropWhenSilent } from './silence.ts';

export interface ConnectionEvents {
  /** Each connection has a new client, on which scripts and subscriptions must be set up again. */
  onReady?(client: RedisClient): void;
  /** Called for each attempt that fails, and for a connection that is lost as soon as it is made. It must not throw. */
  onDown?(error: Error): void;
}

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1000;
/** Servers and proxies close idle connections, so one that lasted this long is made again at once and without a word. */
const SETTLED_MS = 500;

/**
 * A connection to one Redis, a Sentinel group or a Cluster, which reconnects by itself. It does not hold the process
 * open. A lost client is thrown away with its commands, so none is ever sent twice.
 */
export class RedisConnection {
  /** Set while connected. */
  client: RedisClient | undefined;
  /** An attempt to connect has failed, and none has succeeded since. */
  down = false;
  readonly #settings: RedisSettings;
  readonly #events: ConnectionEvents;
  #attempt: Promise<RedisClient>;
  #retryMs = FIRST_RETRY_MS;
  #stop: () => void = () => {};

  constructor(settings: RedisSettings, events: ConnectionEvents = {}) {
    this.#settings = settings;
    this.#events = events;
    this.#attempt = this.#connect();
  }

  /** The client of the current attempt to connect. It rejects with the cause if that attempt failed. */
  ready(): Promise<RedisClient> {
    return this.#attempt;
  }

  close(): void {
    this.client = undefined;
    this.down = true;
    this.#stop();
  }

  #connect(): Promise<RedisClient> {
    const attempt = new Promise<RedisClient>((resolve, reject) => {
      let cause = new Error('the connection was closed');
      let closed = false;
      let readyAt = Infinity;
      const lost = (): void => {
        reject(cause);
        if (closed) return;
        this.client = undefined;
        if (backgroundClock.now() < readyAt + SETTLED_MS) return this.#retry(cause);
        this.#retryMs = FIRST_RETRY_MS;
        this.#attempt = this.#connect();
      };
      let client: RedisClient;
      try {
        client = createClient(this.#settings, (error) => this.#events.onDown?.((cause = error)));
      } catch (error) {
        cause = error as Error;
        queueMicrotask(lost);
        this.#stop = () => void (closed = true);
        return;
      }
      this.#stop = () => {
        closed = true;
        if (client.status !== 'end') client.disconnect();
      };
      if (client.isCluster) (client as Cluster).on('+node', (node: Redis) => this.#watch(node));
      else this.#watch(client as Redis);
      client.on('error', (error: Error & { lastNodeError?: Error }) => (cause = error.lastNodeError ?? error));
      client.once('end', lost);
      client.once('ready', () => {
        if (closed) return;
        this.client = client;
        this.down = false;
        readyAt = backgroundClock.now();
        this.#events.onReady?.(client);
        resolve(client);
      });
    });
    attempt.catch(() => {});
    return attempt;
  }

  #watch(node: Redis): void {
    dropWhenSilent(node, silenceMsOf(this.#settings));
    node.on('connect', () => node.stream.unref());
  }

  #retry(cause: Error): void {
    this.down = true;
    this.#attempt = Promise.reject(cause);
    this.#attempt.catch(() => {});
    this.#stop = backgroundClock.after(this.#retryMs * (0.5 + Math.random() / 2), () => {
      this.#attempt = this.#connect();
    });
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
    this.#events.onDown?.(cause);
  }
}
