import type { PoolAdapter } from './adapter.ts';
import type { Claim } from './claim.ts';
import { disguise } from './disguise.ts';
import type { Method } from './methods.ts';

interface Pool {
  readonly maxSize: number;
  readonly _pendingAcquires: unknown[];
  _dispense(): void;
}

export const sequelizePool: PoolAdapter<Pool> = {
  library: { name: 'sequelize-pool', files: ['lib/Pool.js'], exportName: 'Pool', from: '7.1.0', belowMajor: 8 },
  shape: ['_dispense', 'acquire', 'drain', 'maxSize', '_pendingAcquires'],
  name: () => 'sequelize-pool',
  size: (pool) => pool.maxSize,
  patch(methods) {
    methods.acquires('acquire', acquire);
    methods.releases('release', 'success');
    methods.releases('destroy', 'ignored');
    methods.ends('drain');
    methods.countsWaiters('waiting');
  },
};

function acquire(pool: Pool, claim: Claim, original: Method<Pool, void, Promise<unknown>>): Promise<unknown> {
  if (!claim.waiting) return claim.follow(original.call(pool));
  const queued = pool._pendingAcquires.length;
  const acquired = original.call(disguise(pool, { _dispense() {} }));
  if (pool._pendingAcquires.length > queued) {
    const request = pool._pendingAcquires.pop();
    claim.whenGranted(() => {
      pool._pendingAcquires.push(request);
      pool._dispense();
    });
  }
  return claim.follow(acquired);
}
