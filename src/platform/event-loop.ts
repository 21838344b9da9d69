import type { EventLoop } from '../loop/event-loop.ts';
import { backgroundMs, watchBackground } from './background-time.ts';
import { backgroundClock, foregroundClock } from './clock.ts';
import { setImmediate } from './timers.ts';

const { performance } = globalThis;

/** `holding` says whether anyone waits on the engine, and so whether its timers must keep the process alive. */
export function realEventLoop(holding: () => boolean): EventLoop {
  return {
    ...foregroundClock,
    after: (delayMs, task) => (holding() ? foregroundClock : backgroundClock).after(delayMs, task),
    idleMs: () => performance.nodeTiming.idleTime,
    backgroundMs,
    watchBackground,
    defer: (task) => void setImmediate(task),
  };
}
