export interface Rate {
  readonly count: number;
  readonly windowMs: number;
  /** Set if it was written by the month or the year. `windowMs` is then 30 or 365 days. */
  readonly period?: 'month' | 'year' | undefined;
}
