import type { PoolAdapter } from './adapter.ts';
import type { Claim } from './claim.ts';
import { disguise } from './disguise.ts';
import type { Method } from './methods.ts';

type Acquire = Method<Pool, unknown, Promise<unknown>>;

interface Pool {
  readonly max: number;
  readonly available: number;
  readonly spareResourceCapacity: number;
  readonly _config: { readonly priorityRange: number };
  readonly _waitingClientsQueue: { readonly length: number; enqueue(request: unknown, priority: unknown): void };
  start(): void;
  _dispense(): void;
}

export const genericPool: PoolAdapter<Pool> = {
  library: { name: 'generic-pool', files: ['lib/Pool.js'], from: '3.8.2', belowMajor: 4 },
  shape: ['_dispense', 'acquire', 'drain', 'max', 'spareResourceCapacity', '_config', '_waitingClientsQueue'],
  name: () => 'generic-pool',
  size: (pool) => pool.max,
  patch(methods) {
    methods.acquires('acquire', acquire);
    methods.releases('release', 'success');
    methods.releases('destroy', 'ignored');
    methods.ends('drain');
    methods.countsWaiters('pending');
  },
};

function acquire(pool: Pool, claim: Claim, original: Acquire, priority: unknown): Promise<unknown> {
  const acquired = claim.waiting ? wait(pool, claim, original, priority) : original.call(pool, priority);
  // generic-pool handles its requests' rejections itself, so a timeout that the app ignores must stay harmless.
  claim.follow(acquired).catch(() => {});
  return acquired;
}

function wait(pool: Pool, claim: Claim, original: Acquire, priority: unknown): Promise<unknown> {
  const queue = pool._waitingClientsQueue;
  // For `maxWaitingClients`: how long the queue would be without the agent, which may hold callers while there is room.
  const length = queue.length + claim.watched.waiters.count - pool.available - pool.spareResourceCapacity;
  const enqueue = (request: unknown): void =>
    claim.whenGranted(
      () => {
        queue.enqueue(request, priority);
        pool._dispense();
      },
      rank(pool, priority),
    );
  const full = disguise(pool, {
    spareResourceCapacity: 0,
    _availableObjects: { length: 0 },
    _waitingClientsQueue: { length, enqueue },
    _dispense() {},
    start: () => pool.start(),
  });
  return original.call(full, priority);
}

/** generic-pool takes a priority outside its range for the lowest. */
function rank(pool: Pool, priority: unknown): number {
  const lowest = Math.max(pool._config.priorityRange - 1, 0) || 0;
  const asked = Number(priority) | 0;
  return asked < 0 ? lowest : Math.min(asked, lowest);
}
