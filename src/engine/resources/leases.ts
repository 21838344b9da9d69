import type { Link } from '../../base/chain.ts';
import { Heap } from '../../base/heap.ts';
import { CRITICAL_RANK } from '../../base/priority.ts';
import type { Host } from '../host.ts';
import type { Job } from '../jobs.ts';
import type { Ending, Scope } from '../transport.ts';
import { JobShare } from './job-share.ts';
import type { Resource } from './resource.ts';
import type { Resources } from './resources.ts';
import type { SeenResource } from './seen-resource.ts';
import type { RequestUsage, Use } from './usage.ts';

/** One slot of a pool or a host, held or waited for. */
export class Lease {
  /** Its place in the queue. */
  key = 0;
  order = 0;
  readonly use: Use | undefined;
  readonly askedAt: number;
  /** Set if a background job asked. */
  job: Job | undefined = undefined;
  /** Its place among the jobs that wait. */
  link: Link<Lease> | undefined = undefined;
  readonly #queue: LeaseQueue;
  #state: 'waiting' | 'held' | 'released' = 'waiting';
  #grantedAt = 0;
  #scope: Scope | undefined = undefined;
  #task: (() => void) | undefined = undefined;

  constructor(queue: LeaseQueue, use: Use | undefined, now: number) {
    this.#queue = queue;
    this.use = use;
    this.askedAt = now;
  }

  get waiting(): boolean {
    return this.#state === 'waiting';
  }

  /** Call it in the async context in which `task` is to run. */
  whenGranted(task: () => void): void {
    this.#scope = this.#queue.host.captureScope();
    this.#task = task;
  }

  grant(now: number): void {
    this.#state = 'held';
    this.#grantedAt = now;
    this.use?.grant();
    const task = this.#task;
    if (!task) return;
    const scope = this.#scope!;
    this.#task = this.#scope = undefined;
    try {
      scope.runInAsyncScope(task);
    } catch (error) {
      // It is the app's exception, and not that of whoever freed the slot.
      this.#queue.host.loop.defer(() => {
        throw error;
      });
    }
  }

  release(ending: Ending): void {
    const state = this.#state;
    if (state === 'released') return;
    this.#state = 'released';
    this.#task = this.#scope = undefined;
    this.#queue.release(this, state === 'held' ? this.#grantedAt : undefined, ending);
  }
}

/**
 * The wait queue of a pool or an unlisted host. Nothing is refused here. Requests go by when they began, so that what
 * has begun ends. Critical work has a head start and work outside any request a handicap, so that none waits for ever.
 * Background jobs wait apart, for slots that nothing else wants.
 */
export class LeaseQueue {
  size = 0;
  readonly host: Host;
  readonly seen: SeenResource;
  readonly #resource: Resource;
  readonly #resources: Resources;
  /** It keeps leases that have left until they come first, or outnumber the rest. */
  readonly #waiters = new Heap<Lease>();
  #jobs: JobShare | undefined = undefined;
  #asked = 0;
  #closed = false;
  #granting = false;

  constructor(host: Host, resources: Resources, seen: SeenResource) {
    this.host = host;
    this.seen = seen;
    this.#resources = resources;
    this.#resource = seen.resource;
    this.#resource.queue = this;
    seen.onReview = (now) => {
      this.#jobs?.review(now, this.#resource.slots);
      this.#grantWaiters(now);
    };
  }

  acquire(owner: RequestUsage | undefined, rank: number, job?: Job): Lease {
    const now = this.host.loop.now();
    const use = this.seen.ask(owner, rank, now);
    const lease = new Lease(this, use, now);
    this.seen.sampler.noteLease();
    if (job && !job.ended) {
      lease.job = job;
      this.#jobs ??= new JobShare();
      // A job that holds a slot goes on like any other work, so that it gives that slot back.
      if (job.held === 0) return this.#queueJob(lease, now);
    }
    const { slots, size } = this.#resource;
    // Work that holds a slot is never queued behind work that waits for that slot.
    const nested = use?.nested === true;
    if (this.#isOpenToAll() || (nested ? slots.inFlight < size : this.size === 0 && slots.closedForMs(now) === 0)) {
      this.#grant(lease, now);
      return lease;
    }
    const { patienceMs } = this.#resource.saturation;
    const startedAt = use ? owner!.startedAt : now + (this.#resources.knowsEveryRequest(now) ? patienceMs / 2 : 0);
    lease.key = nested ? -Infinity : startedAt - (rank <= CRITICAL_RANK ? patienceMs : 0);
    lease.order = this.#asked++;
    this.#waiters.push(lease);
    this.size++;
    return lease;
  }

  release(lease: Lease, grantedAt: number | undefined, ending: Ending): void {
    const now = this.host.loop.now();
    const { sampler } = this.seen;
    if (grantedAt !== undefined) this.#takeBack(lease, now, now - grantedAt);
    else if (lease.link) this.#dequeueJob(lease);
    else if (2 * --this.size < this.#waiters.size) this.#waiters.retain(({ waiting }) => waiting);
    try {
      if (grantedAt === undefined) this.seen.release(lease.use, now, 0, 'ignored');
      else this.seen.release(lease.use, now, now - grantedAt, sampler.isExact(grantedAt, now) ? ending : 'ignored');
    } catch (error) {
      this.host.reporter.fault('resource', error);
    }
    if (this.size > 0 || this.#jobs) this.#grantWaiters(now);
    if (this.#closed) this.#retire();
  }

  /** Grants every waiter, now and from now on. */
  close(): void {
    this.#closed = true;
    this.#grantWaiters(this.host.loop.now());
    this.#retire();
  }

  /** The next review unlists a resource that has long been unused, once its last slot is back. */
  #retire(): void {
    this.seen.usedAt = -Infinity;
  }

  #isOpenToAll(): boolean {
    return this.#closed || this.seen.sampler.active || !this.#resources.enforcing;
  }

  #first(): Lease | undefined {
    while (this.#waiters.first?.waiting === false) this.#waiters.removeFirst();
    return this.#waiters.first;
  }

  /** A lowered limit may be wrong, or its slots may all be waiting on this work, so it delays nothing for long. */
  #mayGrant(lease: Lease, now: number): boolean {
    const { slots, size } = this.#resource;
    if (slots.closedForMs(now) === 0 || this.#isOpenToAll()) return true;
    return (
      slots.inFlight < size && (lease.key === -Infinity || now - lease.askedAt > this.#resource.saturation.patienceMs)
    );
  }

  #grantWaiters(now: number): void {
    if (this.#granting) return;
    this.#granting = true;
    for (let lease; (lease = this.#takeJob(now) ?? this.#takeWaiter(now));) this.#grant(lease, now);
    this.#granting = false;
  }

  #takeWaiter(now: number): Lease | undefined {
    const lease = this.#first();
    if (!lease || !this.#mayGrant(lease, now)) return undefined;
    this.#waiters.removeFirst();
    this.size--;
    return lease;
  }

  /** One that has waited long takes the next free slot, so that it is not starved. Few wait, since none starts meanwhile. */
  #takeJob(now: number): Lease | undefined {
    const jobs = this.#jobs;
    const lease = jobs?.waiters.first?.item;
    if (!lease) return undefined;
    const { slots, saturation } = this.#resource;
    const holding = lease.job!.held > 0;
    const spare =
      this.size === 0 && (holding || (this.seen.door.queue.size === 0 && jobs.slots.closedForMs(now) === 0));
    const overdue = now - lease.askedAt > saturation.patienceMs / 2 && (holding || jobs.slots.inFlight === 0);
    if (!this.#isOpenToAll() && !((spare || overdue) && slots.closedForMs(now) === 0)) return undefined;
    this.#dequeueJob(lease);
    return lease;
  }

  #queueJob(lease: Lease, now: number): Lease {
    lease.link = this.#jobs!.waiters.push(lease);
    this.#resources.waitingJobs++;
    this.#grantWaiters(now);
    return lease;
  }

  #dequeueJob(lease: Lease): void {
    this.#jobs!.waiters.remove(lease.link!);
    lease.link = undefined;
    if (--this.#resources.waitingJobs === 0) this.#resources.wake();
  }

  #takeBack({ job }: Lease, now: number, heldMs: number): void {
    this.#resource.slots.add(now, -1);
    if (!job) return;
    job.held--;
    this.#jobs!.leave(now, heldMs);
  }

  #grant(lease: Lease, now: number): void {
    this.#resource.slots.add(now, 1);
    if (lease.job) {
      lease.job.held++;
      lease.job.waitedMs = Math.max(lease.job.waitedMs, now - lease.askedAt);
      this.#jobs!.enter(now);
    }
    lease.grant(now);
  }
}
