import type { EventLoop } from '../loop/event-loop.ts';
import type { LoadSample, MemorySample, Signals } from '../engine/process-limiter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { type Container, readContainer } from './cgroup.ts';
import { Children } from './children.ts';
import { fatalHeapBytes } from './heap-limit.ts';
import { LagMeter } from './lag.ts';

/** Files and other processes cost more to read than this process does. */
const OUTSIDE_SAMPLE_MS = 500;
/** A container can be resized while it runs. */
const LIMITS_SAMPLE_MS = 2000;
const BUSY_UTILIZATION = 0.1;
const RSS_SAMPLE_MS = 40;
const RSS_STEP_BYTES = 2 * 2 ** 20;

interface Limits {
  readonly container: Container;
  readonly allowedCores: number;
  readonly heapBytes: number;
  readonly totalBytes: number;
}

/** Reads this process, its children and its container. */
export class ProcessSignals implements Signals {
  readonly children = new Children();
  readonly otherProcesses: Signals['otherProcesses'];
  readonly #loop: EventLoop;
  readonly #lag = new LagMeter(backgroundClock);
  #limits: Limits | undefined = undefined;
  #limitsReadAt = -Infinity;
  #last = { at: 0, idleMs: 0, cpuMs: 0 };
  #outsideSampledAt = -Infinity;
  #outsideBytes = 0;
  #rss = { at: -Infinity, accountedBytes: 0, bytes: 0 };

  constructor(loop: EventLoop, otherProcesses: Signals['otherProcesses']) {
    this.#loop = loop;
    this.otherProcesses = otherProcesses;
  }

  load(): LoadSample {
    const { user, system } = process.cpuUsage();
    const last = this.#last;
    const next = (this.#last = { at: this.#loop.now(), idleMs: this.#loop.idleMs(), cpuMs: (user + system) / 1000 });
    const elapsedMs = Math.max(1, next.at - last.at);
    const utilization = Math.min(1, Math.max(0, 1 - (next.idleMs - last.idleMs) / elapsedMs));
    if (next.at - this.#limitsReadAt >= LIMITS_SAMPLE_MS) {
      this.#limitsReadAt = next.at;
      this.#limits = undefined;
    }
    const { container, allowedCores } = (this.#limits ??= readLimits());
    if (next.at - this.#outsideSampledAt >= OUTSIDE_SAMPLE_MS) {
      this.#outsideSampledAt = next.at;
      this.children.sample();
      const containerBytes = container.workingSetBytes();
      this.#outsideBytes =
        containerBytes > 0 ? Math.max(0, containerBytes - process.memoryUsage.rss()) : this.children.rssBytes;
    }
    return {
      lagMs: utilization > BUSY_UTILIZATION ? this.#lag.read(12, 10) : this.#lag.read(1, 100),
      utilization,
      cpuCores: (next.cpuMs - last.cpuMs) / elapsedMs + this.children.cpuCores,
      allowedCores,
    };
  }

  memory(): MemorySample {
    const limits = (this.#limits ??= readLimits());
    const v8 = process.getBuiltinModule('node:v8');
    const heap = v8.getHeapStatistics();
    let [heapBytes, youngBytes] = [0, 0];
    for (const { space_name: name, space_used_size: usedBytes } of v8.getHeapSpaceStatistics()) {
      heapBytes += usedBytes;
      if (name.startsWith('new_')) youngBytes += usedBytes;
    }
    const rssBytes = this.#rssBytes(heap.total_physical_size + heap.external_memory);
    return {
      heapBytes,
      youngBytes,
      heapLimitBytes: limits.heapBytes,
      bufferBytes: heap.external_memory,
      rssBytes,
      totalBytes: rssBytes + this.#outsideBytes,
      totalLimitBytes: limits.totalBytes,
    };
  }

  /** Reading it opens a file. While what V8 accounts for stands still, a reading stays good for a while. */
  #rssBytes(accountedBytes: number): number {
    const now = this.#loop.now();
    const last = this.#rss;
    if (now - last.at < RSS_SAMPLE_MS && Math.abs(accountedBytes - last.accountedBytes) < RSS_STEP_BYTES)
      return last.bytes;
    this.#rss = { at: now, accountedBytes, bytes: process.memoryUsage.rss() };
    return this.#rss.bytes;
  }
}

function readLimits(): Limits {
  const os = process.getBuiltinModule('node:os');
  const container = readContainer();
  const reportedBytes = process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit;
  return {
    container,
    allowedCores: container.allowedCores ?? os.availableParallelism(),
    heapBytes: fatalHeapBytes(reportedBytes, [process.env.NODE_OPTIONS, ...process.execArgv].join(' ')),
    totalBytes: Math.min(container.memoryLimitBytes, os.totalmem()),
  };
}
