import { clamp } from '../base/clamp.ts';
import type { Clock } from '../base/clock.ts';
import { clearTimeout, setTimeout } from './timers.ts';

// Taken once, as the timers are.
const { performance } = globalThis;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function realClock(holdsProcess: boolean): Clock {
  return {
    now: () => performance.now(),
    wallNow: Date.now,
    after(delayMs, task) {
      // Node prints a warning for a delay outside this range.
      const timer = setTimeout(task, clamp(delayMs, 0, LONGEST_TIMER_MS));
      if (!holdsProcess) timer.unref();
      return () => clearTimeout(timer);
    },
  };
}

/** For housekeeping: its timers never keep the process alive. */
export const backgroundClock: Clock = realClock(false);

/** For waits that someone depends on: its timers keep the process alive. */
export const foregroundClock: Clock = realClock(true);
