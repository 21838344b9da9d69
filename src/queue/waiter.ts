/** A caller, or a visitor behind one. */
export interface Party {
  readonly id: number;
  /** Its place in the order of turns, from 0 to 1. */
  readonly position: number;
}

/** What a queue needs to know of a piece of work. None of it changes while the work waits. */
export interface Waiter {
  /** Its priority's place in PRIORITIES. */
  readonly rank: number;
  /** Undefined for work that is no request. */
  readonly caller: Party | undefined;
  /** Whom the caller says that it speaks for. That orders work only within the caller's own share. */
  readonly visitor: Party | undefined;
  /** A heavy caller's routes get equal shares of `costMs`. */
  readonly route: object;
  /** The milliseconds for which it is expected to use what it waits for. */
  readonly costMs: number;
  /** It would rather wait long than be refused. */
  readonly patient: boolean;
  readonly queuedAt: number;
  readonly maxWaitMs: number;
}
