import { Gate } from '../admission/gate.ts';
import type { ControllerKind } from '../control/controller.ts';
import { Saturation } from '../control/saturation.ts';
import { Audit } from './audit.ts';
import type { RouteState } from './route-state.ts';
import type { Ticket } from './ticket.ts';

interface Member {
  /** The unit of the route's work: its usual latency on joining. */
  weightMs: number;
  /** With no healthy past, the weight says nothing of how this route compares with the others. */
  readonly guessed: boolean;
  /** Completions since the members were last compared. */
  count: number;
  latencyMs: number;
}

const LEAST_WEIGHT_MS = 0.05;
const LEVELLING_SAMPLES = 200;

/** Routes that wait for one saturated resource. They share a limit, and so one order of priority. */
export class Pool {
  readonly gate = new Gate<Ticket>('', 'saturated');
  readonly control: Saturation;
  readonly audit = new Audit();
  /** A guard runs inside a request, so the two must never wait for one limit. */
  readonly kind: RouteState['kind'];
  readonly members = new Map<RouteState, Member>();
  #samples = 0;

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

  enter(route: RouteState, now: number): void {
    this.gate.enter(now);
    if (route === this.audit.guest) this.#setLimit();
  }

  weightMs(route: RouteState): number {
    return this.members.get(route)?.weightMs ?? route.profile.usualMs;
  }

  add(route: RouteState, now: number): void {
    const { profile, suspector } = route;
    profile.usualMs = suspector.baselineMs || profile.usualMs;
    suspector.reset();
    const guessed = !profile.seasoned;
    const peer = guessed ? [...this.members.values()].find((member) => member.guessed) : undefined;
    const weightMs = peer?.weightMs ?? Math.max(LEAST_WEIGHT_MS, profile.usualMs);
    this.members.set(route, { weightMs, guessed, count: 0, latencyMs: 0 });
    this.#move(route, now, route.inFlight);
    route.pool = this;
  }

  remove(route: RouteState, now: number): void {
    this.members.delete(route);
    this.#move(route, now, -route.inFlight);
    route.pool = undefined;
  }

  /** Has the controller start over from the members' present throughput. */
  suspect(now: number, wallNow: number, sudden: boolean, underDemand: boolean): void {
    let perMs = 0;
    let throughput = 0;
    let precision = 0;
    for (const [{ profile }, member] of this.members) {
      const gapMs = Math.max(profile.recentGapMs, (now - profile.completedAt) / 2, 1e-3);
      perMs += 1 / gapMs;
      throughput += member.weightMs / gapMs;
      precision += 1 / profile.usualError ** 2;
      member.count = member.latencyMs = 0;
    }
    const [usualMs, usualError] = [throughput / perMs, 1 / Math.sqrt(precision)];
    this.audit.restart(now);
    this.control.suspect(now, wallNow, this.gate, { sudden, underDemand, throughput, usualMs, usualError });
  }

  record(route: RouteState, now: number, latencyMs: number, succeeded: boolean): void {
    const member = this.members.get(route)!;
    this.control.record(now, this.gate, latencyMs, member.weightMs, succeeded);
    if (succeeded) this.audit.record(route, latencyMs, member.weightMs);
    if (this.control.phase !== 'hold' && !this.control.drainingBacklog) return;
    this.#samples++;
    member.count++;
    member.latencyMs += latencyMs;
  }

  /** Moves the limit. Call after each completion, and on a timer. */
  review(now: number, wallNow: number): void {
    const { gate, control, audit } = this;
    gate.settle(now);
    if (audit.guest) control.pause(now, gate);
    else {
      const wasDraining = control.drainingBacklog;
      control.review(now, wallNow, gate);
      if (wasDraining && !control.drainingBacklog) this.#dismissHealthy(now);
    }
    if (control.phase !== 'hold' || (gate.queued === 0 && !gate.overloaded)) audit.restart(now);
    else {
      const stranger = audit.review(now, control.limit, this.members.keys());
      if (stranger) this.remove(stranger, now);
      this.#levelWeights();
    }
    this.#setLimit();
  }

  /** A guest's slots are beyond the limit. */
  #setLimit(): void {
    this.gate.limit = this.control.limit + (this.audit.guest?.inFlight ?? 0);
  }

  /** The backlog that a trial drains is long, so it shows plainly which routes stood in it. The rest are let go. */
  #dismissHealthy(now: number): void {
    const excessOf = ({ latencyMs, count, weightMs }: Member): number => (count > 0 ? latencyMs / count - weightMs : 0);
    const queueMs = Math.max(...Array.from(this.members.values(), excessOf));
    for (const [route, member] of this.members) {
      const doubtMs = (2 * route.profile.spreadMs) / Math.sqrt(member.count);
      if (member.count >= 3 && excessOf(member) + doubtMs < queueMs / 5) this.remove(route, now);
      member.count = member.latencyMs = 0;
    }
    this.#samples = 0;
  }

  /**
   * Moves guessed weights toward the latencies seen side by side, keeping their total. Otherwise a probe,
   * which serves only the most important routes, would measure something else than a hold does.
   */
  #levelWeights(): void {
    if (this.#samples < LEVELLING_SAMPLES) return;
    const guesses = [...this.members.values()].filter(({ guessed, count }) => guessed && count > 0);
    const total = (of: (member: Member) => number): number => guesses.reduce((sum, member) => sum + of(member), 0);
    const stretch = total((member) => member.latencyMs) / total((member) => member.count * member.weightMs);
    for (const member of guesses) {
      const trust = member.count / (member.count + LEVELLING_SAMPLES / 4);
      member.weightMs +=
        trust * (Math.max(LEAST_WEIGHT_MS, member.latencyMs / member.count / stretch) - member.weightMs);
    }
    for (const member of this.members.values()) member.count = member.latencyMs = 0;
    this.#samples = 0;
  }

  #move(route: RouteState, now: number, count: number): void {
    this.gate.settle(now);
    this.gate.inFlight += count;
    const [first = route] = this.members.keys();
    this.gate.name = first.name;
  }
}
