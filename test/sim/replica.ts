import { Engine } from '../../src/engine/engine.ts';
import { loadIpaddr } from '../../src/config/libraries.ts';

const MIB = 2 ** 20;
/** Loop time that Node itself takes. */
const READ_MS = 0.03;
const WRITE_MS = 0.03;
const TURN_MS = 0.005;

/**
 * One Node process running the production engine. Its loop has Node's phases: due timers, then I/O, then
 * immediates. Work moves this replica's own time ahead of the world's, so replicas do not block each other.
 */
export class Replica {
  #world;
  #time = 0;
  #awake = false;
  #idleMs = 0;
  #backgroundMs = 0;
  #watching = false;
  #timers = [];
  #io = [];
  #immediates = [];
  #sampled = { at: 0, idleMs: 0 };
  #lag = { sum: 0, count: 0 };
  heapBytes = 20 * MIB;
  heapLimitBytes = 4096 * MIB;
  faults = [];
  /** How many of each the engine has issued. */
  permits = 0;
  leases = 0;

  constructor(world, policy) {
    this.#world = world;
    const skewMs = world.random() * 10;
    this.loop = {
      now: () => Math.max(this.#time, world.clock.time),
      wallNow: () => this.loop.now() + world.clock.wallOffset + skewMs,
      idleMs: () => this.#idleMs,
      backgroundMs: () => this.#backgroundMs,
      watchBackground: (on) => void (this.#watching = on),
      defer: (task) => this.#queue(this.#immediates, task),
      after: (delayMs, task) => {
        let live = true;
        this.outside(delayMs, () => live && this.#queue(this.#timers, () => live && task()));
        return () => void (live = false);
      },
    };
    this.engine = new Engine(
      {
        loop: this.loop,
        signals: { load: () => this.#load(), memory: () => this.#memory() },
        reporter: { log() {}, fault: (_stage, error) => this.faults.push(error) },
        random: world.random,
        captureScope: () => ({ runInAsyncScope: (task) => task() }),
        loadIpaddr,
      },
      policy,
    );
    this.#every(100, () => this.engine.tick());
    if (policy.targets.eventLoopLagMs) this.#every(10, (lateMs) => ((this.#lag.sum += lateMs), this.#lag.count++));
  }

  get busyMs() {
    return this.#time - this.#idleMs;
  }

  burn(ms) {
    this.#time += ms;
  }

  /** As a timer or a promise chain does that no request began. */
  burnInBackground(ms) {
    this.burn(ms);
    if (this.#watching) this.#backgroundMs += ms;
  }

  /** Something that happens outside the process, `delayMs` after the process's own present. */
  outside(delayMs, task) {
    this.#world.clock.after(this.loop.now() + delayMs - this.#world.clock.time, task);
  }

  /** An event for the poll phase. */
  post(task) {
    this.#queue(this.#io, task);
  }

  /** `call` has `path`, `headers`, `handle(replica, done, context)`, `answer(status)` and `gone`. */
  receive(call) {
    const request = {
      method: 'GET',
      url: call.path,
      headers: call.headers ?? {},
      socket: { remoteAddress: call.address ?? '127.0.0.1' },
    };
    this.post(() => {
      this.burn(READ_MS);
      if (this.engine.requests.admit(request, call, this.#transport)) this.permits++;
    });
  }

  #transport = {
    progress: (call) => call.ending ?? (call.gone ? 'gone' : call.streaming ? 'streaming' : 'working'),
    watch: (call, permit) => void (call.permit = permit),
    start: (call, terms) => {
      const done = (ok = true) => {
        call.ending = ok ? 'success' : 'failure';
        this.#answer(call, ok ? 200 : 500);
        call.permit?.finish(call.ending);
      };
      call.handle(this, done, { usage: terms.usage, rank: terms.rank, deferral: terms.deferral, call });
    },
    refuse: (call, _terms, { retryAfterMs }) => {
      if (call.record) call.record.retryAfterMs = retryAfterMs;
      this.#answer(call, 503);
    },
  };

  #answer(call, status) {
    this.burn(WRITE_MS);
    call.answer(status, this.loop.now());
  }

  #every(ms, task) {
    const dueAt = this.loop.now() + ms;
    this.loop.after(ms, () => {
      this.#every(ms, task);
      task(this.loop.now() - dueAt);
    });
  }

  #queue(phase, task) {
    phase.push(task);
    if (this.#awake) return;
    this.#awake = true;
    this.#idleMs += Math.max(0, this.#world.clock.time - this.#time);
    this.#time = this.loop.now();
    this.outside(0, this.#turn);
  }

  #turn = () => {
    for (const task of this.#timers.splice(0)) task();
    this.outside(TURN_MS, this.#poll);
  };

  #poll = () => {
    this.#time = this.loop.now();
    for (const task of this.#io.splice(0)) task();
    for (const task of this.#immediates.splice(0)) task();
    this.#awake = this.#timers.length + this.#io.length + this.#immediates.length > 0;
    if (this.#awake) this.outside(0, this.#turn);
  };

  #load() {
    const last = this.#sampled;
    const next = (this.#sampled = { at: this.loop.now(), idleMs: this.#idleMs });
    const utilization = 1 - (next.idleMs - last.idleMs) / (next.at - last.at);
    const lagMs = this.#lag.sum / Math.max(1, this.#lag.count);
    this.#lag = { sum: 0, count: 0 };
    return { lagMs, utilization, cpuCores: utilization, allowedCores: 1 };
  }

  #memory() {
    const { heapBytes, heapLimitBytes } = this;
    return {
      heapBytes,
      heapLimitBytes,
      bufferBytes: 0,
      rssBytes: heapBytes,
      totalBytes: heapBytes,
      totalLimitBytes: 2 ** 40,
    };
  }
}
