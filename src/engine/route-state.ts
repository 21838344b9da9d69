import type { Gate } from '../admission/gate.ts';
import { PRIORITIES } from '../base/priority.ts';
import { LatencyProfile } from '../control/latency-profile.ts';
import { Suspector } from '../control/suspicion.ts';
import type { Pool } from './pool.ts';
import type { TrafficSnapshot } from './snapshot.ts';
import { Tally } from './tally.ts';
import type { Ticket } from './ticket.ts';

/** What the engine has learned of one route, guard or outbound host. It survives reloads. */
export class RouteState {
  readonly name: string;
  readonly kind: TrafficSnapshot['kind'];
  readonly profile = new LatencyProfile();
  readonly suspector = new Suspector();
  inFlight = 0;
  lastLatencyMs = Infinity;
  /** When one of its requests last had to wait. */
  queuedAt = -Infinity;
  /** Event-loop time for one request, learned while requests queue for the loop. */
  loopMs = 0;
  /** The part of that which follows its last await. */
  lastStepMs = 0;

  /** Set while the route is held to a saturated resource's limit. */
  pool: Pool | undefined = undefined;
  /** Set while nothing completes and callers give up. */
  stall: Gate<Ticket> | undefined = undefined;
  /** Callers that gave up since anything completed. */
  abandoned = 0;
  /** When the latest completion had started. */
  overtakenAt = -Infinity;
  /** The span in which the route has looked saturated. */
  suspectedSince = 0;
  suspectedAt = -Infinity;

  /** For guards and hosts, whose settings do not come from a route rule. */
  cap: Gate<Ticket> | undefined = undefined;
  /** Replaces the policy's longest wait, and holds under overload too. */
  maxWaitMs: number | undefined = undefined;

  readonly #tallies: (Tally | undefined)[] = PRIORITIES.map(() => undefined);

  constructor(name: string, kind: TrafficSnapshot['kind']) {
    this.name = name;
    this.kind = kind;
  }

  /** How much longer than usual its latest completions took. */
  get excessMs(): number {
    const { recentMs, seasoned, usualMs, leastMs } = this.profile;
    return recentMs - (seasoned ? this.suspector.baselineMs || usualMs : leastMs);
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
    return this.#tallies.flatMap((tally, rank) => tally?.snapshot(this.name, this.kind, PRIORITIES[rank]!) ?? []);
  }
}
