// The least that is a `ResourceQueues`: critical waiters go first, and everything is kept for tests to read.
import { AsyncResource } from 'node:async_hooks';
import { workContext } from '../../../src/platform/context.ts';

export function createQueues() {
  const queues = {
    active: true,
    opened: [],
    faults: [],
    reporter: { log() {}, fault: (_stage, error) => queues.faults.push(error) },
    open(name, _kind, size) {
      queues.opened.push(createQueue(name, size));
      return queues.opened.at(-1);
    },
  };
  return queues;
}

function createQueue(name, size) {
  const waiters = [];
  let limit;
  const hasRoom = () => queue.closed || queue.held < (limit ?? queue.size);
  function grant() {
    while (waiters.length > 0 && hasRoom()) {
      const [lease] = waiters.splice(Math.max(0, waiters.findIndex(isCritical)), 1);
      queue.held++;
      lease.waiting = false;
      lease.task?.();
    }
  }
  const queue = {
    name,
    size,
    held: 0,
    closed: false,
    /** The priority of each caller, and how each lease ended. */
    callers: [],
    endings: [],
    get waiting() {
      return waiters.length;
    },
    /** As a controller does, whatever the pool's size. */
    setLimit(next) {
      limit = next;
      grant();
    },
    /** How many of the next callers are left to the library. */
    passes: 0,
    pass: () => queue.passes > 0 && queue.passes-- > 0,
    acquire() {
      let released = false;
      const lease = {
        priority: workContext.getStore()?.priority,
        waiting: true,
        whenGranted: (task) => (lease.task = AsyncResource.bind(task)),
        release(ending) {
          if (released) return;
          released = true;
          queue.endings.push(ending);
          if (lease.waiting) waiters.splice(waiters.indexOf(lease), 1);
          else queue.held--;
          lease.waiting = false;
          grant();
        },
      };
      queue.callers.push(lease.priority);
      waiters.push(lease);
      grant();
      return lease;
    },
    close() {
      queue.closed = true;
      grant();
    },
  };
  return queue;
}

const isCritical = (lease) => lease.priority === 'critical';

export const asPriority = (priority, task) => workContext.run({ priority }, task);
