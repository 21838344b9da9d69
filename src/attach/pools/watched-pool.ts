import { Claim } from './claim.ts';
import type { Lease, ResourceQueue, ResourceQueues } from './queues.ts';
import { Waiters } from './waiters.ts';

/** What the agent keeps beside one pool: its queue, its waiters, and the lease of each connection that is out. */
export class WatchedPool {
  readonly waiters: Waiters;
  readonly #queues: ResourceQueues;
  readonly #held = new Map<unknown, Lease>();
  #name: string;
  /** Opened at first use, so that a pool that is renamed before then never shows its first name. */
  #queue: ResourceQueue | undefined = undefined;
  #closed = false;

  constructor(queues: ResourceQueues, name: string) {
    this.#queues = queues;
    this.#name = name;
    this.waiters = new Waiters(queues.reporter);
  }

  rename(name: string): void {
    if (name === this.#name) return;
    this.#name = name;
    this.#closeQueue();
  }

  /** Undefined if the call is left to the library, as it is once the pool has ended. */
  claim(size: number): Claim | undefined {
    if (this.#closed) return undefined;
    const queue = (this.#queue ??= this.#queues.open(this.#name, 'pool', size));
    if (queue.size !== size) queue.size = size;
    return queue.pass() ? undefined : new Claim(this, queue.acquire());
  }

  hold(connection: unknown, lease: Lease): void {
    if (this.#closed) return lease.release('ignored');
    // Some libraries hand a connection out twice after the app has released it twice.
    const earlier = this.#held.get(connection);
    this.#held.set(connection, lease);
    earlier?.release('ignored');
  }

  /** Undefined for a connection that went out unseen, or has come back already. */
  takeBack(connection: unknown): Lease | undefined {
    const lease = this.#held.get(connection);
    if (lease) this.#held.delete(connection);
    return lease;
  }

  /** Leaves the waiters to the library. A pool that has ended may neither answer them nor take a connection back. */
  close(): void {
    const leases = [...this.waiters.leases, ...this.#held.values()];
    this.#closed = true;
    this.#closeQueue();
    // A queue that is closed in the middle of a grant has not granted the rest yet.
    this.waiters.flush();
    for (const lease of leases) lease.release('ignored');
    this.#held.clear();
  }

  #closeQueue(): void {
    const queue = this.#queue;
    this.#queue = undefined;
    queue?.close();
  }
}
