import type { Baseline } from '../../limit/saturation/baseline.ts';
import type { Saturation } from '../../limit/saturation/saturation.ts';
import type { ResourceSnapshot } from '../snapshot.ts';
import type { Ending } from '../transport.ts';
import { Door } from './door.ts';
import { Resource, type Surroundings, type Users } from './resource.ts';
import { Sampler } from './sampler.ts';
import { type RequestUsage, Use } from './usage.ts';

/** A route's own baseline is used once it has this many samples. Until then, that of all routes stands in. */
const LEAST_SAMPLES = 4;
const MOST_ROUTES_SHOWN = 20;

export interface Registry extends Surroundings {
  /** Has the resource reviewed and shown, until it has long been idle. */
  list(resource: SeenResource): void;
  /** A slot is free, so a door may have opened. */
  wake(): void;
}

/** A pool, a host or a guard: a resource whose every acquisition the agent sees, with the door in front of its routes. */
export class SeenResource implements Users {
  readonly resource: Resource;
  readonly saturation: Saturation;
  readonly door: Door;
  readonly sampler = new Sampler();
  listed = false;
  usedAt = 0;
  /** Serves whatever waits for a slot, where that is not the dispatcher's job. */
  onReview: ((now: number) => void) | undefined = undefined;
  readonly #registry: Registry;
  readonly #baseline: Baseline;

  constructor(name: string, kind: ResourceSnapshot['kind'], size: number, registry: Registry, baseline: Baseline) {
    this.#registry = registry;
    this.#baseline = baseline;
    this.resource = new Resource(name, kind, size, registry, this);
    this.saturation = this.resource.saturation;
    this.door = new Door(this.resource);
  }

  set size(size: number) {
    this.resource.size = size;
  }

  get usualPerMs(): number {
    return this.#baseline.perMs;
  }

  forgetBaselines(): void {
    this.#baseline.forget();
    for (const use of this.door.users) use.baseline.forget();
  }

  /** Undefined for work that is no request's. */
  ask(owner: RequestUsage | undefined, rank: number, now: number): Use | undefined {
    this.usedAt = now;
    if (!this.listed) this.#registry.list(this);
    return owner && !owner.ended && this.listed ? new Use(owner, this.door, rank, now) : undefined;
  }

  /** Call after the slot, if it had one, has been given back. */
  release(use: Use | undefined, now: number, heldMs: number, ending: Ending): void {
    use?.release(now, heldMs);
    this.#registry.wake();
    if (ending === 'ignored') return;
    const own = use?.baseline;
    const young = own !== undefined && own.samples < LEAST_SAMPLES;
    const baseline = own && !young ? own : this.#baseline;
    const { saturation } = this;
    // A rare route may be far slower than the rest, and that is no queue.
    const likelyMs = young ? (own.samples > 0 ? own.meanMs : heldMs / Math.max(1, saturation.stretch)) : 0;
    const slowerMs = Math.max(0, likelyMs - baseline.meanMs);
    if (baseline.samples > 0) this.resource.complete(now, heldMs, baseline, slowerMs, ending === 'success');
    if (ending !== 'success') return;
    this.#baseline.count(now);
    saturation.teach(this.#baseline, now, heldMs);
    if (own) saturation.teach(own, now, heldMs);
  }

  review(now: number): void {
    this.resource.review(now);
    this.door.review(now);
    this.onReview?.(now);
  }

  snapshot(): ResourceSnapshot {
    const { name, kind, size, limit, waiting, busyMs } = this.resource;
    const inFlight = this.sampler.active ? Math.round(this.sampler.users) : this.resource.inFlight;
    const users = [...this.door.users].sort((a, b) => b.recentMs - a.recentMs);
    const recentMs = Math.max(
      this.door.recentMs,
      users.reduce((sum, use) => sum + use.recentMs, 0),
      1e-9,
    );
    return {
      name,
      kind,
      size: size === Infinity ? undefined : size,
      limit: limit === Infinity ? undefined : limit,
      inUse: Math.min(inFlight, size),
      queued: waiting + Math.max(0, inFlight - size),
      queuedAtDoor: this.door.queue.size,
      usedMs: busyMs,
      routes: users
        .slice(0, MOST_ROUTES_SHOWN)
        .map((use) => ({ route: use.route.name, share: use.recentMs / recentMs, usedMs: use.usedMs })),
    };
  }
}
