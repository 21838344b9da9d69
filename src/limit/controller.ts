import { Aimd } from './aimd.ts';
import { Pid } from './pid.ts';

export type ControllerKind = 'aimd' | 'pid';

/** Moves a limit, one sample at a time, so that pressure settles at 1. */
export interface Controller {
  /**
   * `pressure` is the measurement over its target. `binding` says whether the limit held any work back:
   * a limit that is not reached says nothing about a higher one, so it never rises.
   */
  next(limit: number, pressure: number, binding: boolean): number;
}

export function createController(kind: ControllerKind): Controller {
  return kind === 'pid' ? new Pid() : new Aimd();
}
