import type { Clock } from '../base/clock.ts';
import type { ControllerKind } from '../control/controller.ts';
import { Pool } from './pool.ts';
import type { RouteState } from './route-state.ts';

/** A route that is starved by its betters still sends one request in this many latencies, to show if it is healthy. */
const SCOUT_LATENCIES = 10;
const LEAST_SCOUT_GAP_MS = 200;

/** Notices saturated routes, gathers those that saturate together, and runs each group's limit. */
export class Pools {
  readonly all = new Set<Pool>();
  /** In shadow mode, saturation is noted but no experiment is run. */
  enforcing = true;
  #kind: ControllerKind = 'aimd';
  readonly #clock: Clock;
  readonly #routes: ReadonlySet<RouteState>;

  constructor(clock: Clock, routes: ReadonlySet<RouteState>) {
    this.#clock = clock;
    this.#routes = routes;
  }

  configure(kind: ControllerKind, enforcing: boolean): void {
    if (kind !== this.#kind) for (const pool of this.all) pool.control.use(kind);
    if (!enforcing) for (const pool of this.all) this.#dissolve(pool, this.#clock.now());
    this.#kind = kind;
    this.enforcing = enforcing;
  }

  /** Call after the route's slot has been given back. */
  complete(route: RouteState, now: number, latencyMs: number, succeeded: boolean): void {
    const { pool, profile, suspector } = route;
    if (pool) {
      if (succeeded) profile.add(now, latencyMs, false);
      pool.record(route, latencyMs, succeeded);
      return this.#review(pool, now);
    }
    // Timeouts are evidence of a queue as much as slow successes are. Quick failures are not.
    if (!succeeded && latencyMs < profile.raisedAboveMs) return;
    const suspicion = suspector.observe(now, latencyMs, route.inFlight, profile);
    profile.add(now, latencyMs, succeeded);
    if (suspicion === 'none') return;
    if (now - route.suspectedAt > 1000 + 2 * profile.recentMs) route.suspectedSince = now;
    route.suspectedAt = now;
    if (this.enforcing) this.#gather(route, now, suspicion === 'sudden');
  }

  tick(now: number): void {
    for (const pool of this.all) this.#review(pool, now);
  }

  /** Whether this request may pass its pool's limit, because nothing else would tell how its route is doing. */
  takeScout(route: RouteState, pool: Pool, now: number): boolean {
    const gapMs = Math.max(LEAST_SCOUT_GAP_MS, SCOUT_LATENCIES * pool.weightMs(route));
    const starved = now - route.startedAt > gapMs * Math.max(1, pool.members.size / 4);
    if (!starved || now - pool.scoutedAt < gapMs || pool.control.phase !== 'hold') return false;
    pool.scoutedAt = now;
    return true;
  }

  #review(pool: Pool, now: number): void {
    const { gate, control } = pool;
    gate.settle(now);
    if (control.review(now, this.#clock.wallNow(), gate)) pool.dismissHealthy(now);
    gate.limit = control.limit;
    gate.mayShed = control.confirmed;
    if (control.phase === 'released' || pool.members.size === 0) this.#dissolve(pool, now);
  }

  #gather(route: RouteState, now: number, sudden: boolean): void {
    const excessMs = route.profile.recentMs - route.suspector.baselineMs;
    // One resource makes all its users wait about equally long.
    const alike = (otherMs: number): boolean => otherMs > excessMs / 3 && otherMs < excessMs * 3;
    const sameKind = (other: RouteState): boolean => other.kind === route.kind;
    let pool = [...this.all].find((other) => [...other.members.keys()].every(sameKind) && alike(other.excessMs));
    if (!pool) this.all.add((pool = new Pool(this.#kind)));
    pool.add(route, now);
    for (const other of this.#routes) {
      const { profile } = other;
      const usualMs = other.suspector.baselineMs || profile.usualMs;
      const active = other.inFlight > 0 && now - profile.completedAt < 2 * profile.recentMs;
      const raised = profile.recentMs > 1.15 * usualMs && alike(profile.recentMs - usualMs);
      if (!other.pool && sameKind(other) && active && raised) pool.add(other, now);
    }
    pool.suspect(now, this.#clock.wallNow(), sudden);
    this.#review(pool, now);
  }

  #dissolve(pool: Pool, now: number): void {
    for (const route of pool.members.keys()) {
      route.profile.usualMs = pool.weightMs(route) * pool.control.scale;
      pool.remove(route, now);
    }
    pool.gate.limit = Infinity;
    pool.gate.mayShed = false;
    this.all.delete(pool);
  }
}
