// A promise pool passes every call to a callback pool, so this serves both.
import type { PoolAdapter } from './adapter.ts';
import { inCallersContext } from './callers-context.ts';
import type { Claim } from './claim.ts';
import { disguise } from './disguise.ts';
import type { Method } from './methods.ts';
import { databaseName, type Location } from './names.ts';

interface Connection {
  /** Null once the connection has been destroyed or lost. */
  readonly _pool: unknown;
}

type Callback = (error: unknown, connection?: Connection) => unknown;

interface Pool {
  readonly config: {
    readonly connectionConfig: Location;
    readonly connectionLimit: number;
    readonly waitForConnections: boolean;
  };
  readonly _allConnections: { readonly length: number };
  readonly _freeConnections: { readonly length: number };
  readonly _connectionQueue: { readonly length: number; push(callback: Callback): unknown };
  emit(event: string): boolean;
}

/** When a connection is lost, mysql2 calls `getConnection` again for a waiter, which has its lease already. */
const resends = new WeakMap<object, () => void>();

export const mysql2: PoolAdapter<Pool> = {
  library: { name: 'mysql2', files: ['lib/base/pool.js', 'lib/pool.js'], from: '3.0.1', belowMajor: 4 },
  shape: ['getConnection', 'execute', 'config', '_allConnections', '_freeConnections', '_connectionQueue'],
  name: (pool) => databaseName('mysql', pool.config.connectionConfig),
  size,
  patch(methods) {
    methods.acquires('getConnection', getConnection);
    methods.wrap(
      'getConnection',
      (original) =>
        function (...args) {
          const resend = resends.get(args[0] as object);
          return resend ? resend() : original.apply(this, args);
        },
    );
    // mysql2 emits no `release` or `acquire` when it hands a connection on, so the next waiter must be in its queue.
    methods.before('releaseConnection', (watched, _pool, [connection]: [Connection]) =>
      watched.takeBack(connection)?.release(connection._pool ? 'success' : 'ignored'),
    );
    methods.ends('end');
    methods.callsBack('query');
    methods.callsBack('execute');
  },
};

function size(pool: Pool): number {
  return pool.config.connectionLimit || Infinity;
}

function room(pool: Pool): number {
  return Math.max(0, size(pool) - pool._allConnections.length) + pool._freeConnections.length;
}

function getConnection(pool: Pool, claim: Claim, original: Method<Pool, Callback>, given: Callback): unknown {
  const callback = inCallersContext(given);
  if (!claim.waiting && room(pool) > 0) return original.call(pool, track(claim, callback));
  if (!pool.config.waitForConnections) {
    claim.fail('ignored');
    return original.call(pool, callback);
  }
  // How long mysql2's queue would be without the agent, which may hold callers while the pool has room.
  const length = pool._connectionQueue.length + claim.watched.waiters.count - room(pool);
  const queued = length < 0 ? callback : enqueue(pool, original, callback, length);
  if (!queued) return claim.fail('ignored');
  const tracked = track(claim, queued);
  const send = (): void => void (room(pool) > 0 ? original.call(pool, tracked) : pool._connectionQueue.push(tracked));
  resends.set(tracked, send);
  return claim.whenGranted(send);
}

/** mysql2 applies `queueLimit` and emits `enqueue`. Gives what it would have queued, or nothing if it refused. */
function enqueue(pool: Pool, original: Method<Pool, Callback>, callback: Callback, length: number): Callback | void {
  let queued: Callback | undefined;
  const full = disguise(pool, {
    _freeConnections: { length: 0 },
    _allConnections: { length: Infinity },
    _connectionQueue: { length, push: (waiter: Callback) => (queued = waiter) },
    emit: pool.emit.bind(pool),
  });
  original.call(full, callback);
  return queued;
}

function track(claim: Claim, callback: Callback): Callback {
  return (...args) => {
    // A connection that was destroyed on its way here is never released.
    if (args[1]?._pool) claim.hold(args[1]);
    else claim.fail();
    return callback(...args);
  };
}
