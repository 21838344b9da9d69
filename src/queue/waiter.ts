/** What a queue needs to know of a piece of work. None of it changes while the work waits. */
export interface Waiter {
  /** Its priority's place in PRIORITIES. */
  readonly rank: number;
  readonly caller: string;
  /** Work of one route is served in one line, and shares capacity with other routes by `costMs`. */
  readonly route: object;
  /** The milliseconds for which it is expected to use what it waits for. */
  readonly costMs: number;
  /** It would rather wait long than be refused. */
  readonly patient: boolean;
  readonly queuedAt: number;
  readonly maxWaitMs: number;
}
