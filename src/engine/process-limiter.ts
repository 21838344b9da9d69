import { type OtherProcesses, partOfTarget } from '../limit/cpu.ts';
import { MemoryCeiling } from '../limit/memory.ts';
import { PressureLimit } from '../limit/pressure.ts';
import { Slots } from '../limit/slots.ts';
import type { Dispatcher } from '../loop/dispatcher.ts';
import { TRIVIAL_MS } from '../loop/spacing.ts';
import type { Reason } from '../base/refusal.ts';
import { PATIENCE_MS } from '../queue/overload-detector.ts';
import { WaitQueue } from '../queue/wait-queue.ts';
import { type Limiter, TENURE } from './limiter.ts';
import type { Permit, QueuedPermit } from './permit.ts';
import type { Route } from './route.ts';
import type { Policy } from '../policy/policy.ts';
import type { SignalSnapshot } from './snapshot.ts';

export interface LoadSample {
  readonly lagMs: number;
  readonly utilization: number;
  readonly cpuCores: number;
  readonly allowedCores: number;
}

export interface MemorySample {
  readonly heapBytes: number;
  /** The part of the heap that is in the young generation. */
  readonly youngBytes?: number;
  readonly heapLimitBytes: number;
  readonly bufferBytes: number;
  readonly rssBytes: number;
  /** All that counts against `totalLimitBytes`: this process, its children, and the rest of its container. */
  readonly totalBytes: number;
  readonly totalLimitBytes: number;
}

export interface Signals {
  /** Over the time since the last call. */
  load(): LoadSample;
  /** Cheap enough for every few milliseconds. */
  memory(): MemorySample;
  /** Tells the service's other processes, if it has any, what this one uses, and gives what they last said. */
  readonly otherProcesses?: ((ownCores: number) => OtherProcesses | undefined) | undefined;
}

const MEMORY_SAMPLE_MS = 5;
const PAUSE_MS = 400;
/** With no target for lag, this much counts as full pressure for pacing. It never limits requests. */
const NOTABLE_LAG_MS = 50;
/** How far past a target in bytes the process is taken to be in danger, if no container says otherwise. */
const BYTES_TARGET_MARGIN = 1.15;
/** With no queue to judge by, a loop that has been behind and has not idled for so long is overloaded. */
const SHADOW = { behindMs: 150, busyMs: PATIENCE_MS };

/** What every request needs: the event loop, CPU and memory. Requests that wait for the loop wait here. */
export class ProcessLimiter implements Limiter {
  readonly name = 'process';
  reason: Reason = 'event-loop';
  readonly queue = new WaitQueue<QueuedPermit>();
  readonly tenure = TENURE.brief;
  readonly slots = new Slots();
  /** Requests in flight, of any age. */
  requests = 0;
  /** The worst signal over its target. */
  pressure = 0;
  /** The most requests that memory has room for, of any age. */
  #memoryCeiling = Infinity;
  /** Set when a limit, and not the loop, has kept a request waiting. */
  #binding = false;
  #started = 0;

  readonly #dispatcher: Dispatcher;
  readonly #signals: Signals;
  readonly #control: PressureLimit;
  readonly #memory = new MemoryCeiling();
  #policy: Policy;
  #load: LoadSample = { lagMs: 0, utilization: 0, cpuCores: 0, allowedCores: 1 };
  #others: OtherProcesses | undefined = undefined;
  #cause: 'cpu' | 'event-loop' = 'event-loop';
  #lastPressure = 0;
  #reviewedAt = 0;
  #pausedAt = -Infinity;
  #busyMs = 0;
  #memorySampledAt = -Infinity;
  #memoryBoundAt = -Infinity;

  constructor(signals: Signals, dispatcher: Dispatcher, policy: Policy) {
    this.#dispatcher = dispatcher;
    this.#signals = signals;
    this.#policy = policy;
    this.#control = new PressureLimit(policy.controller);
  }

  get limit(): number {
    return Math.min(this.slots.limit, this.#memoryCeiling);
  }

  get loopFull(): boolean {
    return this.#load.utilization > 0.93;
  }

  /** Whether a limit is, or may come to be, set from how many requests run, so that even trivial ones must count. */
  get countsEveryRequest(): boolean {
    const { cpu, eventLoopLagMs } = this.#policy.targets;
    return cpu !== undefined || eventLoopLagMs !== undefined || this.#memoryCeiling < Infinity;
  }

  closedForMs(now: number): number {
    if (this.requests >= this.#memoryCeiling) return Infinity;
    const closedMs = this.slots.closedForMs(now);
    if (closedMs > 0) this.#binding = true;
    return closedMs;
  }

  costMs(route: Route): number {
    return route.loopMs;
  }

  enter(_permit: Permit, now: number): void {
    this.#started++;
    this.slots.add(now, 1);
  }

  leave(_permit: Permit, now: number): void {
    this.slots.add(now, -1);
  }

  wouldShed(now: number): boolean {
    const dispatcher = this.#dispatcher;
    if (!dispatcher.mayRunInline(now)) dispatcher.wake();
    if (now - dispatcher.caughtUpAt > SHADOW.behindMs && now - dispatcher.idledAt > SHADOW.busyMs) return true;
    return this.requests >= this.#memoryCeiling || (this.slots.limit !== Infinity && this.pressure > 1);
  }

  /** Refusing a trivial request saves nothing. */
  noteQueued(now: number): void {
    this.queue.mayShed = this.queue.intervalMs(now) > TRIVIAL_MS;
  }

  configure(policy: Policy): void {
    if (policy.controller !== this.#policy.controller) this.#control.use(policy.controller);
    this.#policy = policy;
  }

  /** Call about ten times a second. */
  review(now: number): void {
    const load = (this.#load = this.#signals.load());
    if ('share' in (this.#policy.targets.cpu ?? {})) this.#others = this.#signals.otherProcesses?.(load.cpuCores);
    const lag = load.lagMs / (this.#policy.targets.eventLoopLagMs ?? Infinity);
    const cpu = load.cpuCores / (this.#cpuTargetCores() ?? Infinity);
    const pressure = Math.max(lag, cpu);
    this.pressure = Math.max(pressure, this.#policy.targets.eventLoopLagMs ? 0 : load.lagMs / NOTABLE_LAG_MS);
    if (now - this.#memoryBoundAt < 1000) this.pressure = Math.max(1, this.pressure);
    if (pressure > 1) this.#cause = cpu > lag ? 'cpu' : 'event-loop';

    // What piled up in the kernel during a pause takes a while to read, and is no trend. Repeated pauses are one.
    const gapMs = now - this.#reviewedAt;
    if (gapMs > PAUSE_MS && this.#reviewedAt > 0) {
      if (now - this.#pausedAt > 2 * gapMs + PAUSE_MS) this.queue.expectBurst(now + Math.min(gapMs, 1000));
      this.#pausedAt = now;
    }

    this.slots.settle(now);
    const concurrency = (this.slots.busyMs - this.#busyMs) / Math.max(1, now - this.#reviewedAt);
    // One bad sample is a pause, not a trend.
    const steady = this.slots.limit === Infinity ? Math.min(pressure, this.#lastPressure) : pressure;
    this.#control.review(steady, concurrency, this.#binding);
    this.slots.limit = this.#control.limit;
    this.#lastPressure = pressure;
    this.#busyMs = this.slots.busyMs;
    this.#reviewedAt = now;
    this.#binding = false;
    this.#nameReason(now);
  }

  /** Call as often as is convenient. */
  reviewMemory(now: number): void {
    if (now - this.#memorySampledAt < MEMORY_SAMPLE_MS) return;
    const inFlight = this.requests;
    this.#memorySampledAt = now;
    const memory = this.#signals.memory();
    const { youngBytes = 0, bufferBytes } = memory;
    const heap = {
      usedBytes: memory.heapBytes - youngBytes,
      targetBytes: this.#heapTarget(memory),
      limitBytes: memory.heapLimitBytes,
    };
    const targetBytes = this.#totalTarget(memory);
    const marginBytes = 'bytes' in this.#policy.targets.memory ? targetBytes * BYTES_TARGET_MARGIN : Infinity;
    const total = {
      usedBytes: memory.totalBytes,
      targetBytes,
      limitBytes: Math.min(memory.totalLimitBytes, marginBytes),
    };
    this.#memoryCeiling = this.#memory.review(now, { heap, total, youngBytes, bufferBytes }, this.#started, inFlight);
    if (inFlight >= this.#memoryCeiling) this.#memoryBoundAt = now;
    this.#nameReason(now);
  }

  snapshot(): SignalSnapshot[] {
    const memory = this.#signals.memory();
    return [
      { name: 'eventLoopLag', value: this.#load.lagMs, target: this.#policy.targets.eventLoopLagMs },
      { name: 'eventLoopUtilization', value: this.#load.utilization },
      { name: 'cpu', value: this.#load.cpuCores, target: this.#cpuTargetCores() },
      { name: 'heap', value: memory.heapBytes, target: this.#heapTarget(memory) },
      { name: 'rss', value: memory.rssBytes },
      { name: 'buffers', value: memory.bufferBytes },
      { name: 'memory', value: memory.totalBytes, target: this.#totalTarget(memory) },
    ];
  }

  #nameReason(now: number): void {
    if (now - this.#memoryBoundAt < 1000) this.reason = 'memory';
    else this.reason = this.slots.limit === Infinity ? 'event-loop' : this.#cause;
  }

  #cpuTargetCores(): number | undefined {
    const { cpu } = this.#policy.targets;
    if (!cpu || 'cores' in cpu) return cpu?.cores;
    const { allowedCores, cpuCores } = this.#load;
    return this.#others ? partOfTarget(cpu.share * allowedCores, cpuCores, this.#others) : cpu.share * allowedCores;
  }

  /** A target in bytes is for the whole process. The heap must stay clear of its own limit all the same. */
  #heapTarget({ heapLimitBytes }: MemorySample): number {
    const { memory } = this.#policy.targets;
    return heapLimitBytes * ('share' in memory ? memory.share : 0.85);
  }

  #totalTarget({ totalLimitBytes }: MemorySample): number {
    const { memory } = this.#policy.targets;
    return 'share' in memory ? memory.share * totalLimitBytes : Math.min(memory.bytes, totalLimitBytes);
  }
}
