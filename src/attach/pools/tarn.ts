import type { PoolAdapter } from './adapter.ts';
import type { Claim } from './claim.ts';
import { disguise } from './disguise.ts';
import type { Method } from './methods.ts';

interface Request {
  promise: Promise<unknown>;
  readonly isRejected: boolean;
}

interface Pool {
  readonly max: number;
  readonly pendingAcquires: Request[];
  _tryAcquireOrCreate(): void;
}

export const tarn: PoolAdapter<Pool> = {
  library: { name: 'tarn', files: ['dist/Pool.js'], exportName: 'Pool', from: '3.0.2', belowMajor: 4 },
  shape: ['_tryAcquireOrCreate', 'acquire', 'numPendingAcquires', 'max', 'pendingAcquires'],
  name: () => 'tarn',
  size: (pool) => pool.max,
  patch(methods) {
    methods.acquires('acquire', acquire);
    methods.releases('release', 'success');
    methods.ends('destroy');
    methods.countsWaiters('numPendingAcquires');
  },
};

function acquire(pool: Pool, claim: Claim, original: Method<Pool, void, Request>): Request {
  const { waiting } = claim;
  const request = original.call(waiting ? disguise(pool, { _tryAcquireOrCreate() {} }) : pool);
  request.promise = claim.follow(request.promise);
  if (!waiting) return request;
  pool.pendingAcquires.pop();
  claim.whenGranted(() => {
    if (request.isRejected) return;
    pool.pendingAcquires.push(request);
    pool._tryAcquireOrCreate();
  });
  return request;
}
