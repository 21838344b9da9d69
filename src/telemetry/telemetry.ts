import type { Reporter } from '../base/reporter.ts';
import type { Policy } from '../policy/policy.ts';
import { createAdmin } from './admin/admin.ts';
import { createDecisionFeed, type Observe } from './decisions.ts';
import { measure } from './metrics/measure.ts';
import { createPublisher } from './metrics/publisher.ts';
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

export function createTelemetry({ snapshot, observe, reporter }: TelemetryDependencies): Telemetry {
  const decisions = createDecisionFeed(observe, reporter);
  const publisher = createPublisher(() => measure(snapshot()), reporter);
  const admin = createAdmin(snapshot, reporter);
  let settings: Policy['admin'];
  let started = false;

  return {
    update(policy) {
      settings = policy.admin;
      if (started) admin.follow(settings);
    },
    tick() {
      started = true;
      decisions.refresh();
      admin.follow(settings);
      // Last, since it runs the app's code: a provider that throws must not take the rest with it.
      publisher.tick();
    },
    stop() {
      decisions.stop();
      admin.stop();
      publisher.stop();
    },
  };
}
