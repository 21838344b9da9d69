import { PRIORITIES } from '../base/priority.ts';
import { Baseline } from '../limit/saturation/baseline.ts';
import type { Limiter } from './limiter.ts';
import { Passes } from './passes.ts';
import { Evidence } from './resources/evidence.ts';
import type { ResourceLimiter } from './resources/resource-limiter.ts';
import type { RouteUse } from './resources/usage.ts';
import { RouteLimiter } from './route-limiter.ts';
import type { TrafficSnapshot } from './snapshot.ts';
import { Tally } from './tally.ts';

/** What the engine has learned of one route, guard or listed host. It survives reloads. */
export class Route {
  readonly name: string;
  readonly kind: TrafficSnapshot['kind'];
  /** Its latency, less any time at seen resources. */
  readonly baseline = new Baseline();
  readonly passes = new Passes(this);
  readonly limiter = new RouteLimiter(this);
  /** What its work must pass, besides any `maxConcurrency`. It is replaced and never changed, so permits share it. */
  limiters: readonly Limiter[] = [this.limiter];
  /** The seen resources that its requests have used. */
  uses: readonly RouteUse[] = [];
  /** The resource of which each piece of its work takes one slot: a guard's own, or an inferred one. */
  resource: ResourceLimiter | undefined = undefined;
  /** Whether its latency holds the queue of a resource that cannot be seen. */
  readonly evidence = new Evidence();
  /** Under `priority: deferred`, how many requests have ended since one called `admit()`. */
  unadmitted = Infinity;
  /** Event-loop time for one request, learned while requests queue for the loop. */
  loopMs = 0;
  /** The part of that which follows its last await. */
  lastStepMs = 0;

  readonly #tallies: (Tally | undefined)[] = PRIORITIES.map(() => undefined);

  constructor(name: string, kind: TrafficSnapshot['kind']) {
    this.name = name;
    this.kind = kind;
  }

  /** The narrowest limiter comes first, so that work waits for the process only when nothing else stops it. */
  setLimited(limiter: Limiter, limited: boolean): void {
    if (limited === this.limiters.includes(limiter)) return;
    this.limiters = limited ? [limiter, ...this.limiters] : this.limiters.filter((other) => other !== limiter);
  }

  /** Learns from the event-loop time that one request took. */
  charge(loopMs: number): void {
    this.loopMs += (loopMs - this.loopMs) * (this.loopMs === 0 ? 1 : 1 / 8);
  }

  /** One long reading is more likely other work that ran in between, so it moves the mean only so far. */
  noteLastStep(ms: number | undefined): void {
    if (ms !== undefined) this.lastStepMs += (Math.min(ms, 4 * this.lastStepMs + 0.5) - this.lastStepMs) / 8;
  }

  tally(rank: number): Tally {
    return (this.#tallies[rank] ??= new Tally());
  }

  traffic(): TrafficSnapshot[] {
    this.passes.flush();
    return this.#tallies.flatMap((tally, rank) => tally?.snapshot(this.name, this.kind, PRIORITIES[rank]!) ?? []);
  }
}
