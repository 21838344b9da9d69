import type { PoolAdapter } from './adapter.ts';
import { inCallersContext } from './callers-context.ts';
import type { Claim } from './claim.ts';
import type { Method } from './methods.ts';
import { databaseName, type Location } from './names.ts';

type Callback = (error: unknown, client?: unknown, release?: unknown) => unknown;
type Connect = Method<Pool, Callback | undefined, Promise<unknown> | undefined>;

interface Pool {
  readonly options: Location & { max: number };
  readonly _pendingQueue: unknown[];
  readonly _idle: readonly unknown[];
  _isFull(): boolean;
  _pulseQueue(): void;
}

export const pg: PoolAdapter<Pool> = {
  library: { name: 'pg-pool', files: ['index.js'], from: '3.2.0', belowMajor: 4 },
  shape: ['_pulseQueue', 'connect', 'options', '_pendingQueue', '_idle', '_isFull', '_release'],
  name: (pool) => databaseName('postgres', pool.options),
  size: (pool) => Number(pool.options.max),
  patch(methods) {
    methods.acquires('connect', connect);
    // pg hands a client on inside `release`, so the next waiter must be in its queue by then.
    methods.before('_release', (watched, _pool, args) =>
      watched.takeBack(args[0])?.release(args[2] ? 'ignored' : 'success'),
    );
    methods.ends('end');
    methods.countsWaiters('waitingCount');
    methods.callsBack('query');
  },
};

function connect(pool: Pool, claim: Claim, original: Connect, callback: Callback | undefined): ReturnType<Connect> {
  const tracked = callback && track(claim, inCallersContext(callback));
  const result = claim.waiting ? wait(pool, claim, original, tracked) : original.call(pool, tracked);
  return callback || !result ? result : claim.follow(result);
}

function track(claim: Claim, callback: Callback): Callback {
  return (error, client, release) => {
    if (error) claim.fail();
    else claim.hold(client);
    return callback(error, client, release);
  };
}

function wait(pool: Pool, claim: Claim, original: Connect, callback: Callback | undefined): ReturnType<Connect> {
  const { options, _pendingQueue: queue } = pool;
  const { max } = options;
  const queued = queue.length;
  let result: ReturnType<Connect>;
  // A pool with no room only queues the request. This is cheaper than a disguise, and busy services wait all the time.
  options.max = 0;
  try {
    result = original.call(pool, callback);
  } finally {
    options.max = max;
  }
  if (queue.length === queued) return result;
  const request = queue.pop();
  claim.whenGranted(() => {
    pool._pendingQueue.push(request);
    if (pool._idle.length > 0 || !pool._isFull()) process.nextTick(() => pool._pulseQueue());
  });
  return result;
}
