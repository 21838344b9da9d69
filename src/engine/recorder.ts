import { PRIORITIES } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { Limiter } from './limiter.ts';
import type { Permit } from './permit.ts';
import type { Route } from './route.ts';
import type { Decision, Shedding } from './snapshot.ts';

/** Shedding is over when nothing has been refused for this long. */
const QUIET_MS = 2000;

/** Counts decisions, tells the listener of them, and knows whether the service is shedding. */
export class Recorder {
  listener: ((decision: Decision) => void) | undefined = undefined;
  readonly #shedAt = PRIORITIES.map(() => -Infinity);
  #limiter: Limiter | undefined = undefined;
  #reason: Reason = 'event-loop';

  /** Only the first call for a permit counts. */
  offer(permit: Permit): void {
    if (!permit.offered) permit.route.tally(permit.rank).offered++;
    permit.offered = true;
  }

  admit(permit: Permit): void {
    this.offer(permit);
    const { shadowed } = permit;
    const tally = permit.route.tally(permit.rank);
    const waitMs = permit.scope ? permit.startedAt - permit.arrivedAt : 0;
    tally.admitted++;
    if (permit.scope) tally.delay(waitMs);
    if (permit.degraded) tally.degraded++;
    if (shadowed) this.refuse(permit.route, permit.rank, shadowed, 'shadow', 0);
    else if (this.listener) this.#tell(permit.degraded ? 'degraded' : 'admitted', permit.route, permit.rank, waitMs);
  }

  refuse(route: Route, rank: number, reason: Reason, how: 'refused' | 'redirected' | 'shadow', waitMs: number): void {
    route.tally(rank).refuse(reason, how === 'shadow');
    if (this.listener) this.#tell(how === 'shadow' ? 'refused' : how, route, rank, waitMs, reason, how === 'shadow');
  }

  noteOverload(limiter: Limiter, rank: number, now: number): void {
    this.#shedAt[rank] = now;
    this.#limiter = limiter;
    this.#reason = limiter.reason;
  }

  shedding(now: number): Shedding | undefined {
    const priority = PRIORITIES.find((_, rank) => now - this.#shedAt[rank]! < QUIET_MS);
    if (!priority || !this.#limiter) return undefined;
    const { name, limit } = this.#limiter;
    return { reason: this.#reason, priority, gate: name, limit: limit === Infinity ? undefined : limit };
  }

  #tell(
    outcome: Decision['outcome'],
    route: Route,
    rank: number,
    waitMs: number,
    reason?: Reason,
    shadow = false,
  ): void {
    this.listener?.({
      outcome,
      route: route.name,
      kind: route.kind,
      priority: PRIORITIES[rank]!,
      waitMs,
      reason,
      shadow,
    });
  }
}
