import type { Clock } from '../base/clock.ts';
import type { Rate } from '../base/rate.ts';
import { Bucket } from './bucket.ts';

export interface Reservation {
  readonly granted: boolean;
  /** The time until the next slot, whether or not it was granted. */
  readonly waitMs: number;
}

/** Timers fire late, so slots that came due this recently can still be had. Without that, the rate would sag. */
const SLACK_MS = 10;

/** Hands out slots at an even rate, in this process. The rate may be fractional, and may change. */
export class Pace {
  readonly #clock: Pick<Clock, 'now'>;
  readonly #slackMs: number;
  #bucket: Bucket;
  readonly #state = new Float64Array(2);

  constructor(rate: Rate, clock: Pick<Clock, 'now'>, slackMs = SLACK_MS) {
    this.#clock = clock;
    this.#slackMs = slackMs;
    this.#bucket = this.#bucketFor(rate);
  }

  /** Takes the next slot if it comes within `maxWaitMs`. With 0, that is "go now, or tell me when to ask again". */
  reserve(maxWaitMs = 0): Reservation {
    const now = this.#clock.now();
    const waitMs = Math.max(0, this.#bucket.refillMs(this.#state, 0, now, 1));
    const granted = waitMs <= maxWaitMs;
    if (granted) this.#bucket.spend(this.#state, 0, now, 1);
    return { granted, waitMs };
  }

  /** Slots that are already taken still come first, at the new rate. */
  setRate(rate: Rate): void {
    const bucket = this.#bucketFor(rate);
    const now = this.#clock.now();
    const used = this.#bucket.used(this.#state, 0, now);
    const reserved = Math.max(0, used - this.#bucket.capacity);
    this.#bucket = bucket;
    bucket.spend(this.#state.fill(0), 0, now, Math.min(used - reserved, bucket.capacity) + reserved);
  }

  #bucketFor(rate: Rate): Bucket {
    return new Bucket(rate, 1 + (this.#slackMs * rate.count) / rate.windowMs, false);
  }
}
