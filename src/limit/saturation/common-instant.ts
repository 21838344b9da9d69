/** The time to the next instant at which every replica that sees this latency experiments, so that together they move the total. */
export function untilCommonInstant(wallNow: number, latencyMs: number): number {
  const periodMs = 500 * 2 ** Math.max(0, Math.ceil(Math.log2(latencyMs / 100)));
  return periodMs - (wallNow % periodMs);
}
