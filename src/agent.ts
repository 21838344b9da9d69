import type { Server } from 'node:net';
import { createQuotas } from './api/limiters.ts';
import { Outbound } from './api/outbound.ts';
import { observeEvent } from './attach/events.ts';
import { hookFastify } from './attach/fastify.ts';
import { onFirstConnection, watchServers } from './attach/hooks.ts';
import { gateHttp1, speaksHttp1 } from './attach/http.ts';
import { gateHttp2, speaksHttp2 } from './attach/http2/gate.ts';
import { createConnections } from './attach/net/connections.ts';
import { EngineQueues } from './attach/pools/engine-queues.ts';
import { hookPools } from './attach/pools/hooks.ts';
import { guarded } from './base/reporter.ts';
import { exchangeCpuUse, serveCpuUse } from './cluster/cpu.ts';
import { onFirstWorker } from './cluster/primary.ts';
import { noteServing, primaryLink, serveWorkers, sharingLink } from './cluster/worker.ts';
import { loadIpaddr } from './config/libraries.ts';
import type { LoadedPolicy } from './config/load.ts';
import { watchPolicy, type PolicyWatcher } from './config/watch.ts';
import { Engine } from './engine/engine.ts';
import type { Quotas } from './engine/quotas/quotas.ts';
import type { Scope } from './engine/transport.ts';
import { backgroundClock } from './platform/clock.ts';
import { workContext } from './platform/context.ts';
import { realEventLoop } from './platform/event-loop.ts';
import { speedUpSockets } from './platform/socket-shapes.ts';
import type { Policy } from './policy/policy.ts';
import { ProcessSignals } from './signals/signals.ts';
import { Announcer } from './telemetry/announcer.ts';
import { createReporter } from './telemetry/log.ts';
import type { AgentSnapshot } from './telemetry/snapshot.ts';
import { createTelemetry, type Telemetry } from './telemetry/telemetry.ts';

const TICK_MS = 100;
const TICKS_PER_TELEMETRY_TICK = 10;
const WARM_AFTER_CONNECTIONS = 32;

/** A feature that follows the policy. */
interface Part {
  update(policy: Policy): void;
  stop(): void;
}

/**
 * Wires the engine to the process. Preloads also run in npm, in workers and in scripts, so `attach` only
 * installs hooks. Timers, ports, watchers and Redis wait for `activate`, at the first server or guard.
 */
export class Agent {
  readonly engine: Engine;
  readonly outbound: Outbound;
  readonly queues: EngineQueues;
  readonly reporter = createReporter();
  appReadsContext = false;

  readonly #announcer = new Announcer(this.reporter);
  readonly #quotas: Quotas;
  readonly #signals: ProcessSignals;
  readonly #connections: ReturnType<typeof createConnections>;
  readonly #telemetry: Telemetry;
  readonly #parts: readonly Part[];
  #loaded: LoadedPolicy;
  #hooks: 'none' | 'wanted' | 'installed' = 'none';
  /** What `stop` undoes, besides the parts. */
  readonly #undo: (() => void)[] = [];
  #stopTicking: (() => void) | undefined = undefined;
  #watcher: PolicyWatcher | undefined = undefined;
  #ticks = 0;
  #accepted = 0;

  constructor(loaded: LoadedPolicy) {
    const { reporter } = this;
    const { AsyncResource } = process.getBuiltinModule('node:async_hooks');
    const loop = realEventLoop(() => this.engine.hasWaiters);
    const captureScope = (): Scope => new AsyncResource('spillway');
    const signals = (this.#signals = new ProcessSignals(
      loop,
      exchangeCpuUse(() => primaryLink(reporter)),
    ));
    const quotas = (this.#quotas = createQuotas(reporter));
    const engine = new Engine(
      {
        loop,
        signals,
        reporter,
        random: Math.random,
        captureScope,
        quotas,
        loadIpaddr,
        notTracing: this.#dropContext,
      },
      loaded.policy,
    );
    this.engine = engine;
    this.queues = new EngineQueues(engine, reporter);
    this.outbound = new Outbound(engine, this.queues);
    const workerCount = (): number => sharingLink(reporter)?.workers ?? 1;
    this.#connections = createConnections({ reporter, pressure: () => engine.pressure, workerCount });
    this.#telemetry = createTelemetry({
      snapshot: () => this.snapshot(),
      observe: (listener) => engine.observe(listener),
      reporter,
    });
    this.#parts = [this.outbound, this.#connections, this.#telemetry];
    this.#loaded = loaded;
    this.#updateParts();
    serveCpuUse();
    this.#undo.push(onFirstWorker(() => this.#updateParts()));
  }

  /** Protects every server in the process. While the mode is `off`, nothing is patched. */
  attach(late = true): void {
    if (this.#hooks === 'installed') return;
    const { policy, version } = this.#loaded;
    if (policy.mode === 'off') {
      // A policy can be changed to turn the agent on. SPILLWAY_MODE cannot.
      if (this.#hooks === 'none' && version !== 'default') this.#undo.push(onFirstConnection(() => this.#watch()));
      this.#hooks = 'wanted';
      return;
    }
    this.#hooks = 'installed';
    serveWorkers(this.reporter);
    this.#undo.push(
      watchServers((server) => guarded(this.reporter, 'attach', () => this.#adopt(server)), late),
      this.#signals.children.watch(),
      hookPools(this.queues),
      hookFastify(),
    );
  }

  activate(): void {
    if (this.#stopTicking || this.#loaded.policy.mode === 'off') return;
    this.#tick();
    this.#updateParts();
    this.#watch();
  }

  /** For a policy from the app's code, which may name another file or Redis to follow. */
  replace(loaded: LoadedPolicy): void {
    this.#apply(loaded);
    guarded(this.reporter, 'reload', () => this.#watcher?.adopt(loaded));
  }

  snapshot(): AgentSnapshot {
    const { version, file } = this.#loaded;
    const parts = {
      quotas: this.#quotas.snapshot(),
      connections: this.#connections.snapshot(),
      outbound: this.outbound.snapshot(),
    };
    return { ...this.engine.snapshot(), ...parts, policy: { version, file }, faults: this.reporter.faults() };
  }

  /** Lets everything through, what is queued included, and gives up every timer, port and connection. */
  stop(): void {
    this.engine.update({ ...this.#loaded.policy, mode: 'off' });
    this.queues.active = false;
    const parts = this.#parts.map((part) => () => part.stop());
    for (const undo of [...this.#undo, this.#stopTicking, this.#watcher?.stop, ...parts, () => this.#quotas.close()]) {
      if (undo) guarded(this.reporter, 'stop', undo);
    }
  }

  #apply(loaded: LoadedPolicy): void {
    this.engine.update(loaded.policy);
    this.#loaded = loaded;
    this.#updateParts();
    if (this.#hooks === 'wanted') this.attach();
  }

  #updateParts(): void {
    const { policy, requests } = this.engine;
    this.reporter.update(policy);
    this.queues.active = this.#stopTicking !== undefined && policy.mode !== 'off';
    if (this.#stopTicking) guarded(this.reporter, 'reload', () => this.#quotas.update(policy, requests.identity));
    for (const part of this.#parts) guarded(this.reporter, 'reload', () => part.update(policy));
  }

  #watch(): void {
    guarded(this.reporter, 'reload', () => {
      this.#watcher ??= watchPolicy(this.#loaded, (next) => this.#apply(next), this.reporter);
    });
  }

  #adopt(server: Server): void {
    noteServing();
    this.activate();
    this.#announcer.greet(this.#loaded);
    this.#connections.adopt(server);
    if (speaksHttp2(server)) gateHttp2(server, this);
    if (!speaksHttp1(server)) return;
    observeEvent(server, 'connection', this.#onConnection);
    gateHttp1(server, this);
  }

  /** With no reader left, promises need not carry a context any more. */
  readonly #dropContext = (): void => {
    if (!this.appReadsContext && this.engine.policy.outbound.length === 0) workContext.disable();
  };

  readonly #onConnection = (): void => {
    this.engine.noteAccepted();
    if (++this.#accepted === WARM_AFTER_CONNECTIONS) guarded(this.reporter, 'attach', speedUpSockets);
  };

  readonly #tick = (): void => {
    this.#stopTicking = backgroundClock.after(TICK_MS, this.#tick);
    guarded(this.reporter, 'tick', () => {
      this.engine.tick();
      this.#announcer.follow(this.engine);
    });
    if (this.#ticks++ % TICKS_PER_TELEMETRY_TICK === 0)
      guarded(this.reporter, 'telemetry', () => this.#telemetry.tick());
  };
}
