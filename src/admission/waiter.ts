/** What a queue needs to know of a piece of work. */
export interface Waiter {
  /** Its priority's place in PRIORITIES. */
  readonly rank: number;
  readonly caller: string;
  /** Work of one route is served in one line, and shares capacity with other routes by `cost`. */
  readonly route: object;
  /** The milliseconds for which it is expected to use what the gate guards. */
  readonly cost: number;
  /** It would rather wait long than be refused. */
  readonly patient: boolean;
  readonly queuedAt: number;
  readonly maxWaitMs: number;
}
