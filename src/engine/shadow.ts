import { PRIORITIES } from '../base/priority.ts';
import type { Limiter } from './limiter.ts';
import type { Permit } from './permit.ts';

/** Each request moves the classes' shares of the traffic by this much. */
const SHARE_STEP = 0.01;
/** A class is taken to be safe if this share of the traffic is less important. */
const SAFE_ABOVE = 0.4;

/**
 * Estimates what enforcement would refuse, without a queue. The excess cannot be measured without holding it,
 * so while a limiter would shed, the classes that make up the lower half of the traffic are counted.
 */
export class Shadow {
  readonly #shares = PRIORITIES.map(() => 0);

  /** The limiter that would refuse. */
  judge({ rank, rules, route }: Permit, limiters: readonly Limiter[], now: number): Limiter | undefined {
    let below = 0;
    let all = 0;
    this.#shares.forEach((share, index) => {
      all += this.#shares[index] = share + SHARE_STEP * (Number(index === rank) - share);
      if (index > rank) below += this.#shares[index];
    });
    const shedding = limiters.filter((limiter) => limiter.wouldShed(now));
    // A cap and a hang stop every class.
    return shedding.find((limiter) => below < SAFE_ABOVE * all || limiter === rules.cap || limiter === route.limiter);
  }
}
