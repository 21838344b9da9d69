export interface Container {
  /** By its quota, and by the cores that it may run on. Undefined when it has no quota. */
  readonly allowedCores: number | undefined;
  readonly memoryLimitBytes: number;
  /** What the kernel cannot reclaim, of everything under that limit. Zero when there is no limit. */
  workingSetBytes(): number;
}

/** cgroup v1 writes "no limit" as a number near 2^63. */
const NO_LIMIT_BYTES = 2 ** 60;

/** Page cache is reclaimable whether or not it was used lately. Files in tmpfs are not, and are in neither list. */
const MEMORY_FILES = {
  v1: {
    limits: ['memory.limit_in_bytes'],
    usage: 'memory.usage_in_bytes',
    reclaimable: ['total_inactive_file', 'total_active_file'],
  },
  v2: {
    // Past `memory.high` the kernel stalls the process, which is as bad for its clients as killing it.
    limits: ['memory.max', 'memory.high'],
    usage: 'memory.current',
    reclaimable: ['inactive_file', 'active_file', 'slab_reclaimable'],
  },
};

function read(file: string): string {
  try {
    return process.getBuiltinModule('node:fs').readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function fieldOf(text: string, name: string): string | undefined {
  return new RegExp(`^${name}\\s+(\\S+)`, 'm').exec(text)?.[1];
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

/** Not `availableParallelism()`, which from Node 22 also applies the quota, rounded down. */
function coresToRunOn(root: string): number {
  const ranges = fieldOf(read(`${root}/proc/self/status`), 'Cpus_allowed_list:')?.split(',');
  const sizes = ranges?.map((range) => range.split('-').map(Number)).map(([first, last = first]) => last! - first! + 1);
  return sizes?.reduce((sum, size) => sum + size) ?? Infinity;
}

/** Reads the limits that this process's cgroup, v1 or v2, has now. `root` is where the file system begins. */
export function readContainer(root = ''): Container {
  const lines = read(`${root}/proc/self/cgroup`).split('\n');
  const memberships = lines.map((line) => /^\d+:([^:]*):(.*)$/.exec(line)).filter((found) => found !== null);
  const folders = (controller: string): { legacy: boolean; all: string[] } => {
    const legacy = memberships.find(([, names]) => names!.split(',').includes(controller));
    const path = (legacy ?? memberships.find(([, names]) => names === ''))?.[2] ?? '/';
    return { legacy: Boolean(legacy), all: lineage(`${root}/sys/fs/cgroup${legacy ? `/${controller}` : ''}`, path) };
  };

  const cpu = folders('cpu');
  const quotas = cpu.all.map((folder) => {
    const [quota, period] = cpu.legacy
      ? [read(`${folder}/cpu.cfs_quota_us`), read(`${folder}/cpu.cfs_period_us`)]
      : read(`${folder}/cpu.max`).split(' ');
    return positive(quota) / (Number(period) || 100_000);
  });
  const quotaCores = Math.min(...quotas);

  const memory = folders('memory');
  const files = MEMORY_FILES[memory.legacy ? 'v1' : 'v2'];
  const own = memory.all.map((folder) => Math.min(...files.limits.map((file) => positive(read(`${folder}/${file}`)))));
  // Under v1, a folder also tells the limit of a parent that the container cannot see.
  const inherited = memory.all.map((folder) =>
    memory.legacy ? positive(fieldOf(read(`${folder}/memory.stat`), 'hierarchical_memory_limit')) : Infinity,
  );
  const memoryLimitBytes = Math.min(...own, ...inherited);
  // The topmost folder under the limit counts the most of what shares it.
  const binding = memory.all.find((_, at) => own[at] === memoryLimitBytes || inherited[at] === memoryLimitBytes);

  return {
    allowedCores: quotaCores === Infinity ? undefined : Math.min(quotaCores, coresToRunOn(root)),
    memoryLimitBytes,
    workingSetBytes() {
      if (memoryLimitBytes === Infinity) return 0;
      const stat = read(`${binding}/memory.stat`);
      const reclaimableBytes = files.reclaimable.reduce((sum, name) => sum + Number(fieldOf(stat, name) ?? 0), 0);
      return Math.max(0, Number(read(`${binding}/${files.usage}`)) - reclaimableBytes);
    },
  };
}
