import type { Clock } from '../base/clock.ts';

/** The event loop as admission sees it: real in production, modelled in the simulator. */
export interface EventLoop extends Clock {
  /** The time so far that the loop has spent waiting for events. */
  idleMs(): number;
  /** The time so far that it has spent on work that is no request's. That is counted only while it is watched. */
  backgroundMs(): number;
  watchBackground(on: boolean): void;
  /** Runs `task` after the loop's next poll for I/O, with microtasks drained before the next task. */
  defer(task: () => void): void;
}
