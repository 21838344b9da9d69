import type { Server } from 'node:net';
import type { Policy } from '../../policy/policy.ts';
import { observeEvent } from '../events.ts';
import { connectionCount } from '../node-internals.ts';
import { type AdmissionDependencies, ConnectionAdmission } from './admission.ts';
import { interceptArrivals } from './intercept.ts';
import type { ConnectionsSnapshot } from './snapshot.ts';

/** Without `workerCount`, this process has the whole pace. */
type ConnectionsDependencies = Pick<AdmissionDependencies, 'reporter' | 'pressure'> &
  Partial<Pick<AdmissionDependencies, 'workerCount'>>;

export interface Connections {
  /** Call it for each of the app's servers, before or after it listens. */
  adopt(server: Server): void;
  update(policy: Policy): void;
  /** Undefined until a policy has had `connections`. */
  snapshot(): ConnectionsSnapshot | undefined;
  stop(): void;
}

/** The `connections` section, over all of the app's servers together. Without that section it touches none of them. */
export function createConnections({ reporter, pressure, workerCount = () => 1 }: ConnectionsDependencies): Connections {
  /** Each server that is listening or still has connections, with the way to undo its interception. */
  const servers = new Map<Server, (() => void) | undefined>();
  let admission: ConnectionAdmission | undefined;
  let enforced: Policy | undefined;

  // Node's own count includes connections from before a reload.
  function openCount(): number {
    let count = 0;
    for (const server of servers.keys()) count += connectionCount(server);
    return count;
  }

  function follow(server: Server): void {
    const undo = servers.get(server);
    if (!enforced) undo?.();
    servers.set(server, enforced && (undo ?? interceptArrivals(server, (arrival) => admission!.divert(arrival))));
  }

  function forget(server: Server): void {
    servers.get(server)?.();
    servers.delete(server);
  }

  function update(policy: Policy): void {
    enforced = policy.connections && policy.mode !== 'off' ? policy : undefined;
    if (enforced) admission ??= new ConnectionAdmission({ reporter, pressure, workerCount, openCount });
    admission?.update(policy);
    for (const server of servers.keys()) follow(server);
  }

  return {
    // No connection comes before `listening`, and a server that fails to listen is never kept.
    adopt(server) {
      observeEvent(server, 'listening', () => follow(server));
      observeEvent(server, 'close', () => forget(server));
      if (server.listening) follow(server);
    },
    update,
    snapshot: () => admission?.snapshot(),
    stop() {
      if (enforced) update({ ...enforced, mode: 'off' });
    },
  };
}
