// Where the periods of a time zone's calendar end.
import type { Rate } from '../base/rate.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const WEEK_MS = 7 * DAY_MS;
/** 1970 began on a Thursday, three days into its week. */
const SINCE_MONDAY_MS = 3 * DAY_MS;

export function isCalendarRate({ windowMs, period }: Rate): boolean {
  return period !== undefined || windowMs === DAY_MS || windowMs === WEEK_MS || HOUR_MS % windowMs === 0;
}

export class Calendar {
  /** No period is longer, with a leap day, the longest month and a change of the clocks. */
  readonly longestMs: number;
  readonly #rate: Rate;
  readonly #clockFace: Intl.DateTimeFormat | undefined;
  /** A stretch of time within one period, up to its end. Reading a zone's clock takes microseconds. */
  #knownFrom = 0;
  #knownEnd = 0;

  constructor(rate: Rate, timeZone: string | undefined) {
    this.#rate = rate;
    this.longestMs = rate.windowMs + (rate.period ? DAY_MS : 0) + (rate.windowMs > HOUR_MS ? 2 * HOUR_MS : 0);
    this.#clockFace = timeZone === undefined ? undefined : clockFaceOf(timeZone);
  }

  /** The first instant of the next period. */
  endOf(now: number): number {
    if (now < this.#knownFrom || now >= this.#knownEnd) {
      this.#knownEnd = this.#findEnd(now);
      this.#knownFrom = now;
    }
    return this.#knownEnd;
  }

  #findEnd(now: number): number {
    const offsetMs = this.#offsetMs(now);
    const localEnd = nextStart(this.#rate, now + offsetMs);
    const end = localEnd - offsetMs;
    // An hour that the clocks repeat is a new hour.
    if (this.#rate.windowMs <= HOUR_MS) return end;
    // The clocks may change first. If they skip midnight itself, the day begins as they jump.
    const laterOffsetMs = this.#offsetMs(end);
    const moved = localEnd - laterOffsetMs;
    return this.#offsetMs(moved) === laterOffsetMs ? moved : Math.max(end, moved);
  }

  /** How far the zone's clocks are ahead of UTC. */
  #offsetMs(instant: number): number {
    const name = this.#clockFace?.formatToParts(instant).find(({ type }) => type === 'timeZoneName')?.value ?? '';
    const [, sign = '+', hours = 0, minutes = 0] = /([+\-−])(\d\d):(\d\d)/.exec(name) ?? [];
    return (sign === '+' ? 1 : -1) * (Number(hours) * HOUR_MS + Number(minutes) * 60_000);
  }
}

/** It throws a RangeError for a zone that is not known. */
export function clockFaceOf(timeZone: string): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
}

/** Both times are what the zone's clocks show, read as UTC. */
function nextStart({ windowMs, period }: Rate, local: number): number {
  const date = new Date(local);
  if (period === 'year') return Date.UTC(date.getUTCFullYear() + 1, 0);
  if (period === 'month') return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1);
  return local + windowMs - ((local + SINCE_MONDAY_MS) % windowMs);
}
