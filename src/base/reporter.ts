/** Where any part tells the operator something. Neither method throws. */
export interface Reporter {
  /** `event` is a short fixed name, such as `policy-applied`; lines are rate-limited by it. */
  log(level: 'info' | 'warn', event: string, message: string): void;
  /** Counts a fault inside the agent, and logs the first from each `stage`, a short fixed name. */
  fault(stage: string, error: unknown): void;
}

/** Runs `task`. If it throws, that is reported as a fault in `stage`, and the result is undefined. */
export function guarded<Result>(reporter: Reporter, stage: string, task: () => Result): Result | undefined {
  try {
    return task();
  } catch (error) {
    reporter.fault(stage, error);
    return undefined;
  }
}
