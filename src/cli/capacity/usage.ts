import { library } from '../../platform/library.ts';

export interface Usage {
  readonly cpuCores: number;
  readonly rssBytes: number;
}

async function read(pids: readonly number[]): Promise<{ cpuMs: number; rssBytes: number; atMs: number }> {
  const pidusage = library<typeof import('pidusage')>('pidusage');
  const all = await Promise.all(
    pids.map((pid) =>
      pidusage(pid).catch((error: Error) => {
        throw new Error(`Cannot read process ${pid}: ${error.message}`);
      }),
    ),
  );
  return {
    cpuMs: all.reduce((sum, one) => sum + one.ctime, 0),
    rssBytes: all.reduce((sum, one) => sum + one.memory, 0),
    atMs: performance.now(),
  };
}

/** Starts to measure processes. The function it gives reads their total use since, or nothing if one has ended. */
export async function watchUsage(pids: readonly number[]): Promise<() => Promise<Usage | undefined>> {
  const before = await read(pids);
  return () =>
    read(pids).then(
      ({ cpuMs, rssBytes, atMs }) => ({ cpuCores: (cpuMs - before.cpuMs) / (atMs - before.atMs), rssBytes }),
      () => undefined,
    );
}
