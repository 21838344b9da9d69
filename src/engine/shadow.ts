import { Gate } from '../admission/gate.ts';
import type { Scheduler } from '../admission/scheduler.ts';
import { PRIORITIES } from '../base/priority.ts';
import type { ProcessLimits } from './process-limits.ts';
import type { Ticket } from './ticket.ts';

const BEHIND_MS = 150;
const SUSTAINED_MS = 400;

/**
 * Estimates what enforcement would refuse, without a queue. The excess cannot be measured without holding it,
 * so while a gate would be overloaded, the classes that make up the lower half of the traffic are counted.
 */
export class Shadow {
  readonly #shares = PRIORITIES.map(() => 0);
  readonly #scheduler: Scheduler;
  readonly #process: ProcessLimits;

  constructor(scheduler: Scheduler, process: ProcessLimits) {
    this.#scheduler = scheduler;
    this.#process = process;
  }

  /** The gate that would refuse. `inFlight` counts requests. */
  judge(ticket: Ticket, now: number, inFlight: number): Gate<Ticket> | undefined {
    const { route, rank, cap } = ticket;
    const overloaded = (ticket.request && this.#isProcessOverloaded(now, inFlight)) || undefined;
    let below = 0;
    let all = 0;
    this.#shares.forEach((share, index) => {
      all += this.#shares[index] = share * 0.99 + (index === rank ? 0.01 : 0);
      if (index > rank) below += this.#shares[index];
    });
    if (cap && cap.closedForMs(now) > 0) return cap;
    if (route.stall) return route.stall;
    if (below >= 0.4 * all) return undefined;
    const saturated =
      now - route.suspectedAt < 200 + route.profile.recentMs && now - route.suspectedSince > SUSTAINED_MS;
    return saturated ? new Gate<Ticket>(route.name, 'saturated') : overloaded && this.#process.gate;
  }

  #isProcessOverloaded(now: number, inFlight: number): boolean {
    const scheduler = this.#scheduler;
    const process = this.#process;
    if (!scheduler.mayRunInline(now)) scheduler.wake();
    if (now - scheduler.caughtUpAt > BEHIND_MS && now - scheduler.idledAt > SUSTAINED_MS) return true;
    return inFlight >= process.memoryCeiling || (process.gate.limit !== Infinity && process.pressure > 1);
  }
}
