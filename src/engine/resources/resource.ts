import type { ControllerKind } from '../../limit/controller.ts';
import type { Baseline } from '../../limit/saturation/baseline.ts';
import { type Environment, Saturation } from '../../limit/saturation/saturation.ts';
import type { Load } from '../../limit/saturation/window.ts';
import { Slots } from '../../limit/slots.ts';
import type { ResourceSnapshot } from '../snapshot.ts';

/** What all resources share. */
export interface Surroundings {
  readonly controller: ControllerKind;
  /** False in shadow mode, where nothing may be held back. */
  readonly enforcing: boolean;
  /** With the loop full, more concurrency cannot help anywhere. */
  readonly loopFull: boolean;
  /** What the event loop has lately added to a latency. */
  readonly loopDelayMs: number;
  wallNow(): number;
}

/** The work that uses one resource. */
export interface Users {
  /** The usual arrivals per millisecond. */
  readonly usualPerMs: number;
  /** Whether the resource's queue is already another's to limit. */
  readonly limitedElsewhere?: boolean;
  forgetBaselines(): void;
}

/** Something that work holds slots of. Its limit is its size, or less if what is behind it saturates first. */
export class Resource implements Load, Environment {
  name: string;
  readonly kind: ResourceSnapshot['kind'];
  readonly slots = new Slots();
  readonly saturation = new Saturation(this);
  /** Where work waits for a slot. */
  queue: { readonly size: number } = { size: 0 };
  /** Where permits wait because of it. */
  readonly waitQueues: Pick<Load, 'oldestAt' | 'unmet'>[] = [];
  #size: number;
  readonly #surroundings: Surroundings;
  readonly #users: Users;

  constructor(name: string, kind: ResourceSnapshot['kind'], size: number, surroundings: Surroundings, users: Users) {
    this.name = name;
    this.kind = kind;
    this.slots.limit = this.#size = size;
    this.#surroundings = surroundings;
    this.#users = users;
  }

  get size(): number {
    return this.#size;
  }

  set size(size: number) {
    this.#size = size;
    this.#followLimit();
  }

  get limit(): number {
    return this.slots.limit;
  }

  get inFlight(): number {
    return this.slots.inFlight;
  }

  get busyMs(): number {
    return this.slots.busyMs;
  }

  get waiting(): number {
    return this.queue.size;
  }

  /** Whether work that cannot get a slot is surely more than the resource can do. */
  get mayShed(): boolean {
    return this.limit === this.#size || this.saturation.proven || this.#surroundings.loopFull;
  }

  /** How long work waits before it is refused, while the queue may not shed. */
  get refuseAfterMs(): number {
    return this.mayShed ? Infinity : this.saturation.refuseAfterMs;
  }

  /** Whether it looks saturated, with no limit to show that. */
  get suspected(): boolean {
    return ['surge', 'cold', 'backlog'].includes(this.saturation.suspicion);
  }

  get controller(): ControllerKind {
    return this.#surroundings.controller;
  }

  get mayLimit(): boolean {
    return this.#surroundings.enforcing && !this.#users.limitedElsewhere;
  }

  get loopDelayMs(): number {
    return this.#surroundings.loopDelayMs;
  }

  get usualPerMs(): number {
    return this.#users.usualPerMs;
  }

  get unmet(): number {
    let unmet = (this.waitQueues as object[]).includes(this.queue) ? 0 : this.waiting;
    for (const queue of this.waitQueues) unmet += queue.unmet;
    return unmet;
  }

  get oldestAt(): number {
    let oldestAt = Infinity;
    for (const queue of this.waitQueues) oldestAt = Math.min(oldestAt, queue.oldestAt);
    return oldestAt;
  }

  wallNow(): number {
    return this.#surroundings.wallNow();
  }

  forgetBaselines(): void {
    this.#users.forgetBaselines();
  }

  /** Call after the slot has been given back. `elsewhereMs` is the part of the latency that is known to be no queue here. */
  complete(now: number, latencyMs: number, baseline: Baseline, elsewhereMs: number, succeeded: boolean): void {
    const { meanMs, variance, established, hasPast } = baseline;
    this.saturation.record(now, this, {
      latencyMs,
      baselineMs: meanMs + elsewhereMs,
      variance,
      established,
      hasPast,
      succeeded,
    });
    this.#followLimit();
  }

  review(now: number): void {
    this.slots.settle(now);
    this.saturation.review(now, this);
    this.#followLimit();
  }

  #followLimit(): void {
    this.slots.limit = Math.min(this.#size, this.saturation.limit);
  }
}
