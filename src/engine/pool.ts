import { Gate } from '../admission/gate.ts';
import type { ControllerKind } from '../control/controller.ts';
import { Saturation } from '../control/saturation.ts';
import type { RouteState } from './route-state.ts';
import type { Ticket } from './ticket.ts';

interface Member {
  /** The route's usual latency on joining. It is the unit of its work, so it never changes. */
  readonly weightMs: number;
  count: number;
  latencyMs: number;
  /** How much longer than usual its latest samples took, at the least. */
  excessMs: number;
}

const LEAST_WEIGHT_MS = 0.05;
const JUDGED_SAMPLES = 4;

/** Routes that wait for one saturated resource. They share a limit, and so one order of priority. */
export class Pool {
  readonly gate = new Gate<Ticket>('', 'saturated');
  readonly control: Saturation;
  readonly members = new Map<RouteState, Member>();
  scoutedAt = 0;

  constructor(kind: ControllerKind) {
    this.control = new Saturation(kind);
    this.gate.mayShed = false;
  }

  /** The queue that the members' latest completions met. */
  get excessMs(): number {
    let mostMs = 0;
    for (const { profile } of this.members.keys()) mostMs = Math.max(mostMs, profile.recentMs - profile.usualMs);
    return mostMs;
  }

  weightMs(route: RouteState): number {
    return this.members.get(route)?.weightMs ?? route.profile.usualMs;
  }

  add(route: RouteState, now: number): void {
    const { profile, suspector } = route;
    profile.usualMs = suspector.baselineMs || profile.usualMs;
    suspector.reset();
    this.members.set(route, {
      weightMs: Math.max(LEAST_WEIGHT_MS, profile.usualMs),
      count: 0,
      latencyMs: 0,
      excessMs: 0,
    });
    this.#move(route, now, route.inFlight);
    route.pool = this;
  }

  remove(route: RouteState, now: number): void {
    this.members.delete(route);
    this.#move(route, now, -route.inFlight);
    route.pool = undefined;
  }

  /** Has the controller start over from the members' present throughput. */
  suspect(now: number, wallNow: number, sudden: boolean): void {
    let perMs = 0;
    let throughput = 0;
    for (const [{ profile }, { weightMs }] of this.members) {
      const gapMs = Math.max(profile.recentGapMs, (now - profile.completedAt) / 2, 1e-3);
      perMs += 1 / gapMs;
      throughput += weightMs / gapMs;
    }
    this.control.suspect(now, wallNow, this.gate, sudden, throughput, throughput / perMs);
  }

  record(route: RouteState, latencyMs: number, succeeded: boolean): void {
    const member = this.members.get(route)!;
    this.control.record(latencyMs, member.weightMs, succeeded);
    if (!succeeded || this.control.phase !== 'hold') return;
    member.count++;
    member.latencyMs += latencyMs;
  }

  /** Lets go of routes that do not meet the queue that the others meet: they need something else. */
  dismissHealthy(now: number): void {
    if (this.members.size < 2 || this.control.phase !== 'hold') return;
    const queueMs = Math.max(...Array.from(this.members.values(), (member) => member.excessMs));
    for (const [route, member] of this.members) {
      const { profile } = route;
      const meanMs = member.latencyMs / member.count;
      const errorMs = (3 * profile.spreadMs) / Math.sqrt(member.count);
      if (member.count < JUDGED_SAMPLES || errorMs > 0.2 * meanMs + queueMs / 4) continue;
      member.count = member.latencyMs = 0;
      member.excessMs = meanMs - errorMs - profile.usualMs;
      // Faster than usual means that its usual was learned behind a queue.
      if (meanMs + errorMs < 0.9 * profile.usualMs) profile.usualMs = Math.max(meanMs / 2, meanMs - queueMs);
      else if (queueMs > 1 && meanMs + errorMs - profile.usualMs < queueMs / 4) this.remove(route, now);
    }
  }

  #move(route: RouteState, now: number, count: number): void {
    this.gate.settle(now);
    this.gate.inFlight += count;
    const [first = route] = this.members.keys();
    this.gate.name = first.name;
  }
}
