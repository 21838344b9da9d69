import type { ControllerKind } from '../../limit/controller.ts';
import { Baseline } from '../../limit/saturation/baseline.ts';
import type { Dispatcher } from '../../loop/dispatcher.ts';
import type { Host } from '../host.ts';
import type { Route } from '../route.ts';
import type { ResourceSnapshot } from '../snapshot.ts';
import { NOTABLE_WAIT_MS } from './door.ts';
import { Inference, type Tracing } from './inference.ts';
import { LeaseQueue } from './leases.ts';
import { type Registry, SeenResource } from './seen-resource.ts';

/** Resources past this many still queue their work, but have no door and are not shown. */
const MOST_LISTED = 2000;
const MOST_SHOWN = 100;
/** A host that has not been called for this long makes room for others. */
const IDLE_MS = 60_000;
/** A full loop is slow to take results, so work queues at a pool that has time to spare. This much of that is harmless. */
const NOTABLE_ON_FULL_LOOP_MS = 100;
/** Latency that has risen by fewer of the loop's turns than this was spent waiting for the loop. */
const LOOP_TURNS = 3;
/**
 * Tracing costs each request a few microseconds, which is nothing below this rate. It ends at twice the rate. Promises
 * stay a little slower once they have been traced, so it takes more than a health check to begin.
 */
const CHEAP = { perMs: 0.5, requests: 50 };
/** Tracing outlasts its cause by this long, and the requests from before it have ended as long after it began. */
const TRACING_MS = 3000;

/** All the resources of a process, seen and inferred, and whether requests are traced to them. */
export class Resources implements Registry, Tracing {
  controller: ControllerKind = 'aimd';
  enforcing = true;
  loopFull = false;
  /** Whether requests carry a context. On Node 20 and 22 that slows every promise, so it is on only when it pays. */
  tracing = false;
  /** Counts requests. */
  requests = 0;
  /** Background jobs that wait for a slot. */
  waitingJobs = 0;
  readonly inference: Inference;
  readonly wake: () => void;
  readonly #host: Host;
  readonly #dispatcher: Dispatcher;
  readonly #listed = new Map<string, SeenResource>();
  #tickedAt = 0;
  #cheapRequests = 0;
  #tracedSince = 0;
  #wantedAt = -Infinity;
  #busyAt = 0;

  constructor(host: Host, dispatcher: Dispatcher, wake: () => void) {
    this.#host = host;
    this.#dispatcher = dispatcher;
    this.wake = wake;
    this.inference = new Inference(this);
  }

  get loopDelayMs(): number {
    return LOOP_TURNS * this.#dispatcher.delayMs();
  }

  get anySeen(): boolean {
    return this.#listed.size > 0 && this.#host.loop.now() - this.#busyAt < TRACING_MS;
  }

  wallNow(): number {
    return this.#host.loop.wallNow();
  }

  /** Whether work without a context is surely no request's. */
  knowsEveryRequest(now: number): boolean {
    return (
      this.tracing && (this.#dispatcher.oldestStartAt >= this.#tracedSince || now - this.#tracedSince > TRACING_MS)
    );
  }

  /** Jobs give way to requests, so those must be known. */
  wantTracing(now: number): void {
    if (this.#listed.size > 0) this.#wantedAt = now;
  }

  configure(controller: ControllerKind, enforcing: boolean): void {
    this.controller = controller;
    this.enforcing = enforcing;
    if (!enforcing) this.#review(this.#host.loop.now());
  }

  open(name: string, kind: 'pool' | 'host' | 'guard', size: number, baseline = new Baseline()): SeenResource {
    return new SeenResource(name, kind, size, this, baseline);
  }

  openQueue(name: string, kind: 'pool' | 'host', size: number): LeaseQueue {
    return new LeaseQueue(this.#host, this, this.open(name, kind, size));
  }

  list(seen: SeenResource): void {
    if (this.#listed.size >= MOST_LISTED) return;
    const { name } = seen.resource;
    for (let copy = 2; this.#listed.has(seen.resource.name); copy++) seen.resource.name = `${name} #${copy}`;
    this.#listed.set(seen.resource.name, seen);
    seen.listed = true;
    this.#busyAt = seen.usedAt;
  }

  tick(now: number, routes: Iterable<Route>, loopFull: boolean): void {
    const elapsedMs = Math.max(1, now - this.#tickedAt);
    const cheap = this.requests / elapsedMs < (this.tracing ? 2 : 1) * CHEAP.perMs;
    this.#cheapRequests = cheap ? this.#cheapRequests + this.requests : 0;
    this.requests = 0;
    this.#tickedAt = now;
    this.loopFull = loopFull;
    const queued = this.#review(now);

    const pays = this.#cheapRequests >= CHEAP.requests || queued;
    if (pays && this.#listed.size > 0 && now - this.#busyAt < IDLE_MS) this.#wantedAt = now;
    const tracing = now - this.#wantedAt < TRACING_MS;
    // A callback that was bound while tracing can start the context again.
    if (!tracing) this.#host.notTracing?.();
    if (tracing === this.tracing) return;
    this.tracing = tracing;
    this.#tracedSince = now;
    if (tracing) return;
    for (const route of routes) {
      // Its latency will include its time at them again.
      if (route.uses.length > 0) route.baseline.forget();
      for (const use of route.uses) use.forget();
    }
  }

  snapshot(now: number): ResourceSnapshot[] {
    const rank = ({ resource, door }: SeenResource): number => (resource.limit < Infinity ? Infinity : door.recentMs);
    const shown = [...this.#listed.values()].sort((a, b) => rank(b) - rank(a) || 0).slice(0, MOST_SHOWN);
    for (const { resource } of shown) resource.slots.settle(now);
    return [...shown.map((seen) => seen.snapshot()), ...this.inference.snapshot()];
  }

  get #notableMs(): number {
    return Math.max(this.loopFull ? NOTABLE_ON_FULL_LOOP_MS : NOTABLE_WAIT_MS, this.loopDelayMs);
  }

  /** Returns whether any resource has a queue worth putting in order. */
  #review(now: number): boolean {
    this.inference.review(now);
    let queued = this.inference.queueMs > this.#notableMs;
    for (const [name, seen] of this.#listed) {
      const { resource, saturation, door, sampler } = seen;
      resource.slots.settle(now);
      if (resource.kind === 'pool' && sampler.review(now, resource, !this.tracing, this.#notableMs)) queued = true;
      seen.review(now);
      this.#busyAt = Math.max(this.#busyAt, seen.usedAt);
      const excess = resource.waiting + resource.inFlight - resource.limit;
      const waitMs = saturation.queueMs + (excess > 0 ? (excess * saturation.latencyMs) / resource.limit : 0);
      queued ||= waitMs > this.#notableMs || door.queue.size > 0;
      if (now - seen.usedAt < IDLE_MS || resource.inFlight > 0) continue;
      this.#listed.delete(name);
      seen.listed = false;
      for (const use of door.users) use.forget();
    }
    return queued;
  }
}
