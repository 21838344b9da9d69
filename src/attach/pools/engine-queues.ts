import { rankOf } from '../../base/priority.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Engine } from '../../engine/engine.ts';
import type { LeaseQueue } from '../../engine/resources/leases.ts';
import { workContext } from '../../platform/context.ts';
import type { Lease, ResourceQueue, ResourceQueues } from './queues.ts';

const NORMAL = rankOf('normal');
/** What a fault in the agent leaves the caller with. */
const UNCOUNTED: Lease = { waiting: false, whenGranted() {}, release() {} };

class EngineQueue implements ResourceQueue {
  readonly #leases: LeaseQueue;
  readonly #reporter: Reporter;

  constructor(leases: LeaseQueue, reporter: Reporter) {
    this.#leases = leases;
    this.#reporter = reporter;
  }

  get size(): number {
    return this.#leases.seen.resource.size;
  }

  set size(size: number) {
    this.#leases.seen.resource.size = size;
  }

  get waiting(): number {
    return this.#leases.size;
  }

  /** Work with a context has a class, and its callbacks must get that context back. */
  pass(): boolean {
    return workContext.getStore() === undefined && this.#leases.seen.sampler.pass();
  }

  acquire(): Lease {
    try {
      const context = workContext.getStore();
      return context
        ? this.#leases.acquire(context.usage, rankOf(context.priority), context.job)
        : this.#leases.acquire(undefined, NORMAL);
    } catch (error) {
      this.#reporter.fault('resource', error);
      return UNCOUNTED;
    }
  }

  close(): void {
    this.#leases.close();
  }
}

/** Lets adapters reach the engine, with the request that their async context names. */
export class EngineQueues implements ResourceQueues {
  readonly reporter: Reporter;
  active = false;
  readonly #engine: Engine;

  constructor(engine: Engine, reporter: Reporter) {
    this.#engine = engine;
    this.reporter = reporter;
  }

  open(name: string, kind: 'pool' | 'host', size: number): ResourceQueue {
    return new EngineQueue(this.#engine.resources.openQueue(name, kind, size), this.reporter);
  }
}
