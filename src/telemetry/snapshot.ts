import type { EngineSnapshot } from '../engine/snapshot.ts';

/** Everything that the agent knows at one instant, as plain data. Metrics and the live page read nothing else. */
export interface AgentSnapshot extends EngineSnapshot {
  readonly policy: { readonly version: string; readonly file?: string | undefined };
  /** Faults inside the agent, by stage. */
  readonly faults: Readonly<Record<string, number>>;
}
