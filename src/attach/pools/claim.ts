import type { Lease } from './queues.ts';
import type { WatchedPool } from './watched-pool.ts';

export type Ending = Parameters<Lease['release']>[0];

/** One call for a connection, from the asking until the connection goes back. */
export class Claim {
  readonly watched: WatchedPool;
  lease: Lease;

  constructor(watched: WatchedPool, lease: Lease) {
    this.watched = watched;
    this.lease = lease;
  }

  get waiting(): boolean {
    return this.lease.waiting;
  }

  /** `admit` puts the caller's request into the library's queue. A lower `rank` goes first, whatever its class. */
  whenGranted(admit: () => void, rank = 0): void {
    // The app's listeners have run since the lease was taken, and may have freed a slot.
    if (this.lease.waiting) this.watched.waiters.add(this, admit, rank);
    else admit();
  }

  /** The library has handed `connection` to the caller. */
  hold(connection: unknown): void {
    this.watched.hold(connection, this.lease);
  }

  /** The caller gets no connection. Giving up in the queue says nothing about the server. */
  fail(ending: Ending = this.lease.waiting ? 'ignored' : 'failure'): void {
    this.watched.waiters.remove(this);
    this.lease.release(ending);
  }

  /** Give the app the result in place of `acquired`, so that a rejection that it ignores is still unhandled. */
  follow<Connection>(acquired: Promise<Connection>): Promise<Connection> {
    return acquired.then(
      (connection) => {
        this.hold(connection);
        return connection;
      },
      (error: unknown) => {
        this.fail();
        throw error;
      },
    );
  }
}
