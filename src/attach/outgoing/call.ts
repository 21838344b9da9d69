// What the hooks for node:http and undici have in common.
import { PRIORITY_HEADER } from '../../base/priority.ts';
import type { ShedError } from '../../base/refusal.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Call } from '../../outbound/call.ts';
import type { Hosts } from '../../outbound/hosts.ts';
import type { Protection } from '../../outbound/protection.ts';
import { backgroundClock } from '../../platform/clock.ts';
import type { WorkContext } from '../../platform/context.ts';
import type { ResourceQueues } from '../pools/queues.ts';

export interface OutgoingDependencies {
  /** The hosts that the current policy lists. */
  hosts(): Hosts<Protection>;
  readonly queues: ResourceQueues;
  readonly reporter: Reporter;
}

/** Envoy's name for it, so that a sidecar or any agent downstream understands it. */
const DEADLINE_HEADER = 'x-envoy-expected-rq-timeout-ms';

export type Headers = Readonly<Record<string, string>>;

/** The app's own are dropped, so that a gateway that forwards a client's headers does not lend it its trust. */
export const OWN_HEADERS: readonly string[] = [PRIORITY_HEADER, DEADLINE_HEADER];

const USUAL_HEADERS: Headers = { [PRIORITY_HEADER]: 'normal' };

export function headersFor(context: WorkContext | undefined): Headers {
  if (!context) return USUAL_HEADERS;
  const { priority, deadlineAt } = context;
  // Exemption is for this service's own routes. Elsewhere it would escape every limit.
  const headers: Record<string, string> = { [PRIORITY_HEADER]: priority === 'exempt' ? 'critical' : priority };
  if (deadlineAt !== Infinity) {
    // Zero would mean no deadline.
    headers[DEADLINE_HEADER] = String(Math.max(1, Math.floor(deadlineAt - backgroundClock.now())));
  }
  return headers;
}

/**
 * fetch, axios and got wrap the error that they are given, and node:http and undici pass it on as it is.
 * With a ShedError that also has one as its cause, `error.cause` is a ShedError in every client.
 */
export function refusalError(call: Call): ShedError {
  return Object.defineProperty(call.error(), 'cause', { value: call.error(), writable: true, configurable: true });
}
