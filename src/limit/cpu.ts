/** The service's other processes, and the CPU that they use together. */
export interface OtherProcesses {
  readonly count: number;
  readonly cores: number;
}

/**
 * One process's part of a CPU target that several share. While some of it is spare, each may add an equal part of that,
 * so a busy process gets what idle ones leave. Past the target, only those above an equal share give way.
 */
export function partOfTarget(targetCores: number, ownCores: number, others: OtherProcesses): number {
  const processes = others.count + 1;
  const spareCores = targetCores - ownCores - others.cores;
  return spareCores >= 0 ? ownCores + spareCores / processes : Math.max(targetCores / processes, ownCores + spareCores);
}
