import fs, { mkdirSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readContainer } from '../../src/signals/cgroup.ts';
import { fatalHeapBytes } from '../../src/signals/heap-limit.ts';
import { LagMeter } from '../../src/signals/lag.ts';
import { ProcessSignals } from '../../src/signals/signals.ts';
import { eventually, SERVE, serve } from '../e2e/support.ts';
import { scratch } from '../support/process.ts';

const MIB = 2 ** 20;

describe('a container', () => {
  function read(membership, files, cores = '0-3') {
    const root = scratch();
    const write = (file, text) => {
      mkdirSync(dirname(join(root, file)), { recursive: true });
      writeFileSync(join(root, file), `${text}\n`);
    };
    if (membership) write('proc/self/cgroup', membership);
    write('proc/self/status', `Cpus_allowed:\tf\nCpus_allowed_list:\t${cores}`);
    for (const [file, text] of Object.entries(files)) write(`sys/fs/cgroup/${file}`, text);
    const container = readContainer(root);
    return [container.allowedCores, container.memoryLimitBytes / MIB, container.workingSetBytes() / MIB];
  }
  const NONE = [undefined, Infinity, 0];
  const V1 = '12:memory:/docker/a\n5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n0::/system.slice';

  test('under cgroup v2 has its limits, and uses what the kernel cannot reclaim', () => {
    const stat = `anon 1\nshmem ${9 * MIB}\ninactive_file ${10 * MIB}\nactive_file ${70 * MIB}\nslab_reclaimable ${20 * MIB}`;
    const files = {
      'cpu.max': '50000 100000',
      'memory.max': 512 * MIB,
      'memory.current': 300 * MIB,
      'memory.stat': stat,
    };
    expect(read('0::/', files)).toEqual([0.5, 512, 200]);
  });

  test("under cgroup v2 is bound by a parent's tighter limits", () => {
    const pod = { 'pod/cpu.max': '150000 100000', 'pod/memory.max': 256 * MIB, 'pod/memory.current': 90 * MIB };
    const own = { 'pod/app/cpu.max': 'max 100000', 'pod/app/memory.max': 512 * MIB, 'pod/app/memory.current': MIB };
    expect(read('0::/pod/app', { ...pod, ...own })).toEqual([1.5, 256, 90]);
  });

  test.each(['', 'docker/a/'])('under cgroup v1 has its limits, found at "%s"', (folder) => {
    const files = {
      [`cpu/${folder}cpu.cfs_quota_us`]: 100_000,
      [`cpu/${folder}cpu.cfs_period_us`]: 50_000,
      [`memory/${folder}memory.limit_in_bytes`]: 1024 * MIB,
      [`memory/${folder}memory.usage_in_bytes`]: 500 * MIB,
      [`memory/${folder}memory.stat`]: `inactive_file 1\ntotal_inactive_file ${50 * MIB}\ntotal_active_file ${150 * MIB}`,
    };
    expect(read(V1, files)).toEqual([2, 1024, 300]);
  });

  test('is bound by memory.high, and by a parent that it cannot see', () => {
    const high = { 'memory.max': 512 * MIB, 'memory.high': 400 * MIB, 'memory.current': 90 * MIB };
    expect(read('0::/', high)).toEqual([undefined, 400, 90]);
    const hidden = {
      'memory/memory.limit_in_bytes': '9223372036854771712',
      'memory/memory.usage_in_bytes': 90 * MIB,
      'memory/memory.stat': `hierarchical_memory_limit ${256 * MIB}`,
    };
    expect(read(V1, hidden)).toEqual([undefined, 256, 90]);
  });

  test.each([
    ['0-63', 2.5],
    ['0,2-3', 2.5],
    ['1,5', 2],
  ])('with a quota of 2500m, on cores %s, has %d', (cores, expected) => {
    expect(read('0::/', { 'cpu.max': '250000 100000' }, cores)[0]).toBe(expected);
  });

  test('is read again when it has been resized, and a part of a core counts on any Node', () => {
    const files = { '/proc/self/cgroup': '0::/', '/proc/self/status': 'Cpus_allowed_list:\t0-7' };
    const resize = (quota, bytes) =>
      Object.assign(files, { '/sys/fs/cgroup/cpu.max': `${quota} 100000`, '/sys/fs/cgroup/memory.max': `${bytes}` });
    vi.spyOn(fs, 'readFileSync').mockImplementation((file) => files[file] ?? '');
    vi.spyOn(os, 'availableParallelism').mockReturnValue(1);
    onTestFinished(() => vi.restoreAllMocks());
    let now = 0;
    const signals = new ProcessSignals({ now: () => (now += 2000), idleMs: () => now });
    const limits = () => [signals.load().allowedCores, signals.memory().totalLimitBytes / MIB];
    resize(150_000, 256 * MIB);
    expect(limits()).toEqual([1.5, 256]);
    resize(50_000, 512 * MIB);
    expect(limits()).toEqual([0.5, 512]);
  });

  test('may have no limits, or no cgroups', () => {
    expect(read('0::/', { 'cpu.max': 'max 100000', 'memory.max': 'max', 'memory.current': MIB })).toEqual(NONE);
    expect(read(V1, { 'cpu/cpu.cfs_quota_us': -1, 'memory/memory.limit_in_bytes': '9223372036854771712' })).toEqual(
      NONE,
    );
    expect(read(undefined, {})).toEqual(NONE);
  });
});

test.each([
  [304, '--max-old-space-size=256', 256],
  [304, '--max-old-space-size=128 --max_old_space_size=256', 256],
  [4288, '', 4096],
  // A worker thread has a heap of its own, whatever the flags say.
  [64, '--max-old-space-size=4096', 48],
])('a heap reported as %i MiB, with flags "%s", is full at %i MiB', (reported, flags, fatal) => {
  expect(fatalHeapBytes(reported * MIB, flags)).toBe(fatal * MIB);
});

test('a block reads as lag, whether or not a timer has fired since', () => {
  let [now, due] = [0, () => {}];
  const meter = new LagMeter({ now: () => now, after: (_, task) => (due = task) });
  expect(meter.read(12, 10)).toBe(0);
  now += 2010;
  expect(meter.read(12, 10)).toBe(2000);
  due();
  expect(meter.read(12, 10)).toBe(2000);
  now += 10;
  due();
  expect(meter.read(12, 10)).toBe(0);
});

describe.runIf(process.platform === 'linux')('child processes', () => {
  const source = `${SERVE}
    const { spawn } = require('node:child_process');
    let child;
    // It ends with its parent, when its input closes.
    const BUSY = 'globalThis.kept = Buffer.alloc(150 * 2 ** 20, 1); process.stdin.resume().on("end", process.exit);' +
      'setInterval(() => { for (const end = Date.now() + 20; Date.now() < end; ); }, 40)';
    commands.spawn = () => void (child = spawn(process.execPath, ['--eval', BUSY]));
    commands.kill = () => child.kill();
    commands.brief = () => { for (let count = 0; count < 10; count++) spawn('sleep', [String(count / 100)], { stdio: 'ignore' }); block(50); };
    commands.missing = () => void spawn('/no/such/program').on('error', () => {});
    commands.descriptors = () => {
      const fs = require('node:fs');
      const target = (name) => { try { return fs.readlinkSync('/proc/self/fd/' + name); } catch { return ''; } };
      return fs.readdirSync('/proc/self/fd').map(target).filter((path) => path.endsWith('/stat'));
    };`;

  test('count toward CPU and memory while they live, and leave no descriptor', async () => {
    const app = await serve({ source });
    const signals = async () =>
      Object.fromEntries((await app.ask('state')).signals.map(({ name, value }) => [name, value]));
    const outsideBytes = ({ memory, rss }) => memory - rss;
    await app.ask('missing');
    await app.ask('spawn');
    await eventually(async () => {
      const now = await signals();
      expect(outsideBytes(now)).toBeGreaterThan(150 * MIB);
      expect(now.cpu).toBeGreaterThan(now.eventLoopUtilization + 0.05);
    });
    expect(await app.ask('descriptors')).not.toEqual([]);
    const withChildBytes = outsideBytes(await signals());
    await app.ask('kill');
    for (let round = 0; round < 30; round++) await app.ask('brief');
    await eventually(async () => expect(await app.ask('descriptors')).toEqual([]));
    // In a container, this figure is the whole container's, which other tests move.
    if (readContainer().workingSetBytes() === 0)
      expect(outsideBytes(await signals())).toBeLessThan(withChildBytes - 150 * MIB);
    await app.drained();
  }, 20_000);
});
