import type { Server } from 'node:net';
import { watchServers } from './attach/hooks.ts';
import { gateHttp1, speaksHttp1 } from './attach/http.ts';
import { loadIpaddr } from './config/libraries.ts';
import type { LoadedPolicy } from './config/load.ts';
import { Engine } from './engine/engine.ts';
import type { Scope } from './engine/ticket.ts';
import { backgroundClock } from './platform/clock.ts';
import { realEventLoop } from './platform/event-loop.ts';
import type { Policy } from './policy/policy.ts';
import { ProcessSignals } from './signals/signals.ts';
import { createReporter } from './telemetry/log.ts';
import { describeShedding } from './telemetry/sentence.ts';
import type { AgentSnapshot } from './telemetry/snapshot.ts';
import { createTelemetry } from './telemetry/telemetry.ts';

const TICK_MS = 100;
const TICKS_PER_TELEMETRY_TICK = 10;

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
  readonly reporter = createReporter();
  appReadsContext = false;

  #loaded: LoadedPolicy;
  readonly #signals: ProcessSignals;
  readonly #telemetry;
  readonly #parts: Part[];
  #attached = false;
  #unhook: (() => void) | undefined = undefined;
  #stopTicking: (() => void) | undefined = undefined;
  #ticks = 0;
  #announced = false;
  #sheddingSince: number | undefined = undefined;

  constructor(loaded: LoadedPolicy) {
    const { reporter } = this;
    const { AsyncResource } = process.getBuiltinModule('node:async_hooks');
    const loop = realEventLoop(() => this.engine.hasWaiters);
    const captureScope = (): Scope => new AsyncResource('spillway');
    this.#loaded = loaded;
    this.#signals = new ProcessSignals(loop);
    this.engine = new Engine(
      { loop, signals: this.#signals, reporter, random: Math.random, captureScope, quotas: undefined, loadIpaddr },
      loaded.policy,
    );
    this.#telemetry = createTelemetry({
      snapshot: () => this.snapshot(),
      observe: (listener) => this.engine.observe(listener),
      reporter,
    });
    this.#parts = [this.#telemetry];
    this.#updateParts();
  }

  /** Protects every server in the process. While the mode is `off`, nothing is patched. */
  attach(): void {
    this.#attached = true;
    if (this.#unhook || this.#loaded.policy.mode === 'off') return;
    const channels = process.getBuiltinModule('node:diagnostics_channel');
    const { track } = this.#signals.children;
    const unwatch = watchServers((server) => this.#guarded('attach', () => this.#adopt(server)));
    channels.subscribe('child_process', track);
    this.#unhook = () => {
      unwatch();
      channels.unsubscribe('child_process', track);
    };
  }

  activate(): void {
    if (this.#stopTicking) return;
    this.#tick();
  }

  apply(loaded: LoadedPolicy): void {
    this.engine.update(loaded.policy);
    this.#loaded = loaded;
    this.#updateParts();
    if (this.#attached) this.attach();
  }

  snapshot(): AgentSnapshot {
    const { version, file } = this.#loaded;
    return { ...this.engine.snapshot(), policy: { version, file }, faults: this.reporter.faults() };
  }

  /** Lets everything through, what is queued included, and gives up every timer, port and connection. */
  stop(): void {
    this.engine.update({ ...this.#loaded.policy, mode: 'off' });
    this.#unhook?.();
    this.#stopTicking?.();
    for (const part of this.#parts) this.#guarded('stop', () => part.stop());
  }

  #adopt(server: Server): void {
    this.activate();
    this.#announce();
    if (!speaksHttp1(server)) return;
    server.prependListener('connection', () => this.engine.noteAccepted());
    gateHttp1(server, this);
  }

  #announce(): void {
    if (this.#announced) return;
    this.#announced = true;
    const { policy, file } = this.#loaded;
    const doing = policy.mode === 'shadow' ? 'Watching this process in shadow mode' : 'Protecting this process';
    const source = file ?? (this.#loaded.version === 'default' ? 'the default policy' : 'a policy from code');
    this.reporter.log('info', 'started', `${doing}, with ${policy.controller.toUpperCase()} and ${source}`);
  }

  #updateParts(): void {
    const { policy } = this.#loaded;
    this.reporter.update(policy);
    for (const part of this.#parts) this.#guarded('reload', () => part.update(policy));
  }

  readonly #tick = (): void => {
    this.#stopTicking = backgroundClock.after(TICK_MS, this.#tick);
    this.#guarded('tick', () => {
      this.engine.tick();
      this.#reportShedding();
    });
    if (this.#ticks++ % TICKS_PER_TELEMETRY_TICK === 0) this.#guarded('telemetry', () => this.#telemetry.tick());
  };

  #reportShedding(): void {
    const { shedding } = this.engine.status();
    if (shedding && this.#sheddingSince === undefined) {
      this.#sheddingSince = backgroundClock.now();
      this.reporter.log('warn', 'shedding-started', describeShedding(this.snapshot()));
    } else if (!shedding && this.#sheddingSince !== undefined) {
      const seconds = ((backgroundClock.now() - this.#sheddingSince) / 1000).toFixed(0);
      this.#sheddingSince = undefined;
      this.reporter.log('warn', 'shedding-ended', `Shedding ended after ${seconds} s`);
    }
  }

  #guarded(stage: string, task: () => void): void {
    try {
      task();
    } catch (error) {
      this.reporter.fault(stage, error);
    }
  }
}
