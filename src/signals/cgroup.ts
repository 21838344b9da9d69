export interface Container {
  readonly allowedCores: number;
  readonly memoryLimitBytes: number;
  /** What the kernel cannot reclaim, of everything under that limit. Zero when there is no limit. */
  workingSetBytes(): number;
}

/** cgroup v1 writes "no limit" as a number near 2^63. */
const NO_LIMIT_BYTES = 2 ** 60;

function read(file: string): string {
  try {
    return process.getBuiltinModule('node:fs').readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function positive(text: string | undefined): number {
  const value = Number(text);
  return value > 0 && value < NO_LIMIT_BYTES ? value : Infinity;
}

/** The process's folder and those above it, since a parent's limit binds too. A container may see only the top. */
function lineage(mount: string, path: string): string[] {
  const parts = path.split('/').filter(Boolean);
  return [mount, ...parts.map((_, index) => [mount, ...parts.slice(0, index + 1)].join('/'))];
}

/** Reads the limits of this process's cgroup, v1 or v2. `root` is where the file system begins. */
export function readContainer(root = ''): Container {
  const lines = read(`${root}/proc/self/cgroup`).split('\n');
  const memberships = lines.map((line) => /^\d+:([^:]*):(.*)$/.exec(line)).filter((found) => found !== null);
  const folders = (controller: string): { legacy: boolean; all: string[] } => {
    const legacy = memberships.find(([, names]) => names!.split(',').includes(controller));
    const path = (legacy ?? memberships.find(([, names]) => names === ''))?.[2] ?? '/';
    return { legacy: Boolean(legacy), all: lineage(`${root}/sys/fs/cgroup${legacy ? `/${controller}` : ''}`, path) };
  };

  const cpu = folders('cpu');
  const cores = cpu.all.map((folder) => {
    const [quota, period] = cpu.legacy
      ? [read(`${folder}/cpu.cfs_quota_us`), read(`${folder}/cpu.cfs_period_us`)]
      : read(`${folder}/cpu.max`).split(' ');
    return positive(quota) / (Number(period) || 100_000);
  });

  const memory = folders('memory');
  const [limitFile, usageFile, cacheField] = memory.legacy
    ? ['memory.limit_in_bytes', 'memory.usage_in_bytes', /^total_inactive_file (\d+)/m]
    : ['memory.max', 'memory.current', /^inactive_file (\d+)/m];
  const limits = memory.all.map((folder) => positive(read(`${folder}/${limitFile}`)));
  const memoryLimitBytes = Math.min(...limits);
  const binding = memory.all[limits.lastIndexOf(memoryLimitBytes)];

  return {
    allowedCores: Math.min(...cores),
    memoryLimitBytes,
    workingSetBytes() {
      if (memoryLimitBytes === Infinity) return 0;
      const cacheBytes = Number(cacheField.exec(read(`${binding}/memory.stat`))?.[1] ?? 0);
      return Math.max(0, Number(read(`${binding}/${usageFile}`)) - cacheBytes);
    },
  };
}
