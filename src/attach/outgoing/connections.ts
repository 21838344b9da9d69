// What an undici Pool or Client knows of its connections. It keeps all of that under private symbols.
import type { ResourceQueues } from '../pools/queues.ts';
import { resourceName, SocketPool, type Destination } from './destinations.ts';

/** undici's default. */
const HEADERS_TIMEOUT_MS = 300_000;
const COUNTS_OF_WAITERS = new Set<PropertyKey>(['queued', 'pending', 'size']);

/** Undefined for a dispatcher that only passes requests on, such as an Agent, and for one of an unknown make. */
export function connectionsOf(dispatcher: object, queues: ResourceQueues): Connections | undefined {
  const url = read(dispatcher, 'url') as URL | undefined;
  const connects = 'pipelining' in dispatcher || keyOf(dispatcher, 'connections');
  return typeof url?.origin === 'string' && connects ? new Connections(dispatcher, url, queues) : undefined;
}

export class Connections {
  readonly origin: string;
  readonly name: string;
  readonly #dispatcher: object;
  readonly #queues: ResourceQueues;
  readonly #isTls: boolean;
  /** A Pool's clients, or a Client alone. */
  readonly #clients: readonly object[];
  readonly #most: number;
  /** A Pool's options, or the Client. */
  readonly #settings: { readonly pipelining?: number; readonly headersTimeout?: number };
  #protocol: string | undefined;
  #pool: SocketPool | undefined;

  constructor(dispatcher: object, url: URL, queues: ResourceQueues) {
    const isClient = 'pipelining' in dispatcher;
    this.#isTls = url.protocol === 'https:';
    this.origin = url.origin;
    this.name = resourceName(url.hostname, url.port || (this.#isTls ? 443 : 80));
    this.#dispatcher = dispatcher;
    this.#queues = queues;
    this.#clients = isClient ? [dispatcher] : ((read(dispatcher, 'clients') as object[] | undefined) ?? []);
    this.#most = isClient ? 1 : Number(read(dispatcher, 'connections')) || Infinity;
    this.#settings = (isClient ? dispatcher : read(dispatcher, 'options')) ?? {};
  }

  /** Whether `dispatch` would now return false, and so owes a `drain` event. */
  get busy(): boolean {
    return read(this.#dispatcher, 'needDrain') === true || read(this.#dispatcher, 'need drain') === 2;
  }

  get headersTimeoutMs(): number {
    return Number(read(this.#dispatcher, 'headers timeout') ?? this.#settings.headersTimeout ?? HEADERS_TIMEOUT_MS);
  }

  /** Undefined unless the connections limit how many requests run at once. */
  pool(): Destination | undefined {
    if (this.#most === Infinity) return undefined;
    this.#protocol ??= (read(this.#clients[0], 'http context') as { version?: string } | undefined)?.version;
    // A TLS connection may turn out to speak HTTP/2, where it carries many requests at once.
    if ((this.#protocol ?? (this.#isTls ? 'h2' : 'h1')) !== 'h1') return undefined;
    const size = Math.ceil(this.#most) * (this.#settings.pipelining || 1);
    if (!this.#pool) addWaitersToStats(this.#dispatcher, (this.#pool = new SocketPool(this.#queues, this.name)));
    return this.#pool.destination(size);
  }

  close(): void {
    this.#pool?.close();
  }
}

/** Apps watch `stats` to learn that a pool is too small. */
function addWaitersToStats(dispatcher: object, pool: SocketPool): void {
  if (!('stats' in dispatcher) || Object.hasOwn(dispatcher, 'stats')) return;
  const view: ProxyHandler<Record<PropertyKey, number>> = {
    get: (stats, key) => (COUNTS_OF_WAITERS.has(key) && key in stats ? stats[key]! + pool.waiting : stats[key]),
  };
  const get = (): object => new Proxy(Reflect.get(Object.getPrototypeOf(dispatcher), 'stats', dispatcher), view);
  Object.defineProperty(dispatcher, 'stats', { get, configurable: true });
}

function keyOf(owner: object, description: string): symbol | undefined {
  return Object.getOwnPropertySymbols(owner).find((symbol) => symbol.description === description);
}

function read(owner: object | undefined, description: string): unknown {
  const key = owner && keyOf(owner, description);
  return key && Reflect.get(owner, key);
}
