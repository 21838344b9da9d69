import { Gate } from '../admission/gate.ts';
import type { ControllerKind } from '../control/controller.ts';
import { Saturation } from '../control/saturation.ts';
import type { RouteState } from './route-state.ts';
import type { Ticket } from './ticket.ts';

interface Member {
  /** The route's usual latency on joining. It is the unit of its work, so it never changes. */
  readonly weightMs: number;
  /** Completions since the trial began. */
  count: number;
  latencyMs: number;
}

const LEAST_WEIGHT_MS = 0.05;

/** Routes that wait for one saturated resource. They share a limit, and so one order of priority. */
export class Pool {
  readonly gate = new Gate<Ticket>('', 'saturated');
  readonly control: Saturation;
  /** A guard runs inside a request, so the two must never wait for one limit. */
  readonly kind: RouteState['kind'];
  readonly members = new Map<RouteState, Member>();

  constructor(controller: ControllerKind, kind: RouteState['kind']) {
    this.kind = kind;
    this.control = new Saturation(controller);
    this.gate.mayShed = false;
  }

  /** The queue that the members' latest completions met. */
  get excessMs(): number {
    let mostMs = 0;
    for (const route of this.members.keys()) if (route.inFlight > 0) mostMs = Math.max(mostMs, route.excessMs);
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
    let known = true;
    let perMs = 0;
    let throughput = 0;
    for (const [{ profile }, member] of this.members) {
      const { weightMs } = member;
      member.count = member.latencyMs = 0;
      known &&= profile.seasoned;
      const gapMs = Math.max(profile.recentGapMs, (now - profile.completedAt) / 2, 1e-3);
      perMs += 1 / gapMs;
      throughput += weightMs / gapMs;
    }
    this.control.suspect(now, wallNow, this.gate, { sudden, known, throughput, usualMs: throughput / perMs });
  }

  record(route: RouteState, latencyMs: number, succeeded: boolean): void {
    const member = this.members.get(route)!;
    this.control.record(latencyMs, member.weightMs, succeeded);
    member.count++;
    member.latencyMs += latencyMs;
  }

  /** The backlog that a trial drains is long, so it shows plainly which routes stood in it. The rest are let go. */
  dismissHealthy(now: number): void {
    const excessOf = ({ latencyMs, count, weightMs }: Member): number => (count > 0 ? latencyMs / count - weightMs : 0);
    const queueMs = Math.max(...Array.from(this.members.values(), excessOf));
    for (const [route, member] of this.members) {
      const doubtMs = (2 * route.profile.spreadMs) / Math.sqrt(member.count);
      if (member.count >= 3 && excessOf(member) + doubtMs < queueMs / 5) this.remove(route, now);
    }
  }

  #move(route: RouteState, now: number, count: number): void {
    this.gate.settle(now);
    this.gate.inFlight += count;
    const [first = route] = this.members.keys();
    this.gate.name = first.name;
  }
}
