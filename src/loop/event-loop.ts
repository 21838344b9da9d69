import type { Clock } from '../base/clock.ts';

/** The event loop as admission sees it: real in production, modelled in the simulator. */
export interface EventLoop extends Clock {
  /** The time so far that the loop has spent waiting for events. */
  idleMs(): number;
  /** Runs `task` after the loop's next poll for I/O, with microtasks drained before the next task. */
  defer(task: () => void): void;
}
