import type { Reporter } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import { createDecisionFeed, type Observe } from './decisions.ts';
import type { AgentSnapshot } from './snapshot.ts';

export interface TelemetryDependencies {
  readonly snapshot: () => AgentSnapshot;
  readonly observe: Observe;
  readonly reporter: Reporter;
}

export interface Telemetry {
  update(policy: Policy): void;
  /** Call at the first `listen`, then about once a second. No port opens and nothing loads before the first call. */
  tick(): void;
  stop(): void;
}

export function createTelemetry({ observe, reporter }: TelemetryDependencies): Telemetry {
  const decisions = createDecisionFeed(observe, reporter);
  return {
    update() {},
    tick: () => decisions.refresh(),
    stop: () => decisions.stop(),
  };
}
