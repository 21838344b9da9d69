// The driver keeps one pool for each server.
import type { PoolAdapter } from './adapter.ts';
import type { Claim } from './claim.ts';
import type { Method } from './methods.ts';
import { databaseName, type Location } from './names.ts';

interface Pool {
  readonly options: { readonly maxPoolSize: number; readonly hostAddress: Location };
  readonly poolState: string;
  readonly loadBalanced: boolean;
  readonly waitQueue: { readonly length: number; push(request: unknown): void; pop(): unknown };
  processWaitQueue(): void;
}

export const mongodb: PoolAdapter<Pool> = {
  library: {
    name: 'mongodb',
    files: ['lib/cmap/connection_pool.js'],
    exportName: 'ConnectionPool',
    from: '6.13.0',
    belowMajor: 9,
  },
  shape: ['checkOut', 'checkIn', 'options', 'poolState', 'waitQueue', 'processWaitQueue'],
  name: (pool) => databaseName('mongodb', pool.options.hostAddress),
  size: (pool) => pool.options.maxPoolSize || Infinity,
  patch(methods) {
    methods.acquires('checkOut', checkOut);
    methods.releases('checkIn', 'success');
    methods.ends('close');
    // After a network error the driver fails its waiters at once, so that they can try another server.
    methods.before('clear', (watched, pool: Pool) => {
      if (!pool.loadBalanced) watched.waiters.flush();
    });
  },
};

function checkOut(
  pool: Pool,
  claim: Claim,
  original: Method<Pool, unknown, Promise<unknown>>,
  options: unknown,
): Promise<unknown> {
  const queued = pool.waitQueue.length;
  // The driver looks at its queue only in a later microtask. If the pool is not ready, it fails the request then.
  const acquired = original.call(pool, options);
  if (claim.waiting && pool.poolState === 'ready' && pool.waitQueue.length > queued) {
    const request = pool.waitQueue.pop();
    claim.whenGranted(() => {
      pool.waitQueue.push(request);
      queueMicrotask(() => pool.processWaitQueue());
    });
  }
  return claim.follow(acquired);
}
