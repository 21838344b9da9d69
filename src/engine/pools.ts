import type { Clock } from '../base/clock.ts';
import type { ControllerKind } from '../control/controller.ts';
import { Pool } from './pool.ts';
import type { RouteState } from './route-state.ts';

/** Latency that has risen by fewer of the loop's turns than this was spent waiting for the loop. */
const LOOP_TURNS = { toSuspect: 3, toAcquit: 2 };
/** Shorter turns than this disturb no trial. */
const LONG_TURN_MS = 16;

/** Notices saturated routes, gathers those that saturate together, and runs each group's limit. */
export class Pools {
  readonly all = new Set<Pool>();
  /** In shadow mode, saturation is noted but no experiment is run. */
  enforcing = true;
  loopFull = false;
  #kind: ControllerKind = 'aimd';
  readonly #clock: Clock;
  readonly #routes: ReadonlySet<RouteState>;
  readonly #loopDelayMs: (now: number) => number;

  constructor(clock: Clock, routes: ReadonlySet<RouteState>, loopDelayMs: (now: number) => number) {
    this.#loopDelayMs = loopDelayMs;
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
      pool.record(route, now, latencyMs, succeeded);
      return this.#review(pool, now);
    }
    // Timeouts are evidence of a queue as much as slow successes are. Quick failures are not.
    if (!succeeded && latencyMs < profile.raisedAboveMs) return;
    const suspicion = suspector.observe(now, latencyMs, route.inFlight, profile);
    profile.add(now, latencyMs, succeeded);
    if (suspicion === 'none' || route.excessMs < LOOP_TURNS.toSuspect * this.#loopDelayMs(now)) return;
    if (now - route.suspectedAt > 1000 + 2 * profile.recentMs) route.suspectedSince = now;
    route.suspectedAt = now;
    if (this.enforcing) this.#gather(route, now, suspicion === 'sudden');
  }

  tick(now: number): void {
    for (const pool of this.all) {
      const { drainingBacklog } = pool.control;
      const loopMs = this.#loopDelayMs(now);
      if (drainingBacklog && loopMs > LONG_TURN_MS && pool.excessMs < LOOP_TURNS.toAcquit * loopMs) {
        this.#dissolve(pool, now);
        continue;
      }
      // Quieter routes take longer to show the queue.
      if (drainingBacklog && this.#enrol(pool, now)) pool.suspect(now, this.#clock.wallNow(), true, false);
      this.#review(pool, now);
    }
  }

  #review(pool: Pool, now: number): void {
    pool.review(now, this.#clock.wallNow());
    // With the loop full, more concurrency cannot help, whatever the experiment has shown so far.
    pool.gate.mayShed = pool.control.confirmed || this.loopFull;
    if (pool.control.phase === 'released' || pool.members.size === 0) this.#dissolve(pool, now);
  }

  #gather(route: RouteState, now: number, sudden: boolean): void {
    const shares = (other: Pool): boolean => other.kind === route.kind && other.excessMs > route.excessMs / 3;
    let pool = [...this.all].find(shares);
    if (!pool) this.all.add((pool = new Pool(this.#kind, route.kind)));
    pool.add(route, now);
    this.#enrol(pool, now);
    pool.suspect(now, this.#clock.wallNow(), sudden, route.suspector.underDemand);
    this.#review(pool, now);
  }

  /** One resource makes all its users wait about equally long. Returns whether any route joined. */
  #enrol(pool: Pool, now: number): boolean {
    const { excessMs } = pool;
    const before = pool.members.size;
    for (const route of this.#routes) {
      const { profile } = route;
      if (route.pool || route.kind !== pool.kind || route.inFlight === 0) continue;
      const active = now - profile.completedAt < 2 * profile.recentMs;
      const raised = route.excessMs > 0.1 * profile.usualMs + profile.spreadMs;
      if (active && raised && route.excessMs > excessMs / 3 && route.excessMs < excessMs * 3) pool.add(route, now);
    }
    return pool.members.size > before;
  }

  #dissolve(pool: Pool, now: number): void {
    for (const route of pool.members.keys()) {
      route.profile.usualMs = pool.weightMs(route) * pool.control.knee.scale;
      if (pool.gate.queued > 0) route.suspector.ignoreUntil(now + 2 * route.profile.usualMs);
      pool.remove(route, now);
    }
    pool.gate.limit = Infinity;
    pool.gate.mayShed = false;
    this.all.delete(pool);
  }
}
