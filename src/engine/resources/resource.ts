import { P } from '../../base/p.ts';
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

/** The least time that clients plausibly wait, and the same in latencies for work that is slow in any case. */
const PATIENCE = { ms: 800, latencies: 6 };

/** Something that work holds slots of. Its limit is its size, or less if what is behind it saturates first. */
export class Resource implements Load, Environment {
  name: string;
  readonly kind: ResourceSnapshot['kind'];
  readonly slots = new Slots();
  readonly saturation = new Saturation(this);
  /** Where work waits for a slot. */
  queue: { readonly size: number } = { size: 0 };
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
    return this.limit === this.#size || this.saturation.confirmed || this.#surroundings.loopFull;
  }

  /** How long work may wait for a limit that could be wrong. */
  get patienceMs(): number {
    return Math.max(this.saturation.doubtful ? P.pat : PATIENCE.ms, PATIENCE.latencies * this.saturation.unloadedMs);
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
