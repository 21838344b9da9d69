import type { ConnectionsSnapshot } from '../attach/net/snapshot.ts';
import type { QuotasSnapshot } from '../engine/quotas/snapshot.ts';
import type { EngineSnapshot } from '../engine/snapshot.ts';
import type { OutboundSnapshot } from '../outbound/snapshot.ts';

/** Everything that the agent knows at one instant, as plain data. Metrics and the live page read nothing else. */
export interface AgentSnapshot extends EngineSnapshot {
  readonly policy: { readonly version: string; readonly file?: string | undefined };
  /** Faults inside the agent, by stage. */
  readonly faults: Readonly<Record<string, number>>;
  /** Each of these is missing while its feature is not in use. */
  readonly quotas?: QuotasSnapshot | undefined;
  readonly connections?: ConnectionsSnapshot | undefined;
  readonly outbound?: OutboundSnapshot | undefined;
}
