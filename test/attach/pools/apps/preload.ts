// The hooks with the tests' queues. The test bundles this file.
import { hookPools } from '../../../../src/attach/pools/hooks.ts';
import { watchPool } from '../../../../src/attach/pools/watch.ts';
import { asPriority, createQueues } from '../queues.ts';

const queues = createQueues();
queues.reporter.fault = (_stage, error) => {
  console.error(error);
  process.exit(1);
};
hookPools(queues);

globalThis.agent = {
  asPriority,
  watchPool: (pool, options) => watchPool(queues, pool, options),
  resources: () => queues.opened.map(({ name, size, held, waiting }) => ({ name, size, held, waiting })),
};
