/** Time as the pure folders see it: real in production, virtual in tests. */
export interface Clock {
  /** Monotonic milliseconds from an arbitrary origin. */
  now(): number;
  /** Milliseconds since 1970. It may step, so never measure a duration with it. */
  wallNow(): number;
  /** Runs `task` once after `delayMs`, and returns the function that cancels it. */
  after(delayMs: number, task: () => void): () => void;
}
