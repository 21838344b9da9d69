/** Where any part tells the operator something. Neither method throws. */
export interface Reporter {
  /** `event` is a short fixed name, such as `policy-applied`; lines are rate-limited by it. */
  log(level: 'info' | 'warn', event: string, message: string): void;
  /** Counts a fault inside the agent, and logs the first from each `stage`, a short fixed name. */
  fault(stage: string, error: unknown): void;
}
