import type { Gate } from '../admission/gate.ts';
import type { Flow } from './flow.ts';
import type { RouteState } from './route-state.ts';
import type { GateSnapshot } from './snapshot.ts';
import type { Ticket } from './ticket.ts';

function describe(
  gate: Gate<Ticket>,
  kind: GateSnapshot['kind'],
  users: RouteState[],
  limit = gate.limit,
): GateSnapshot {
  const { name, inFlight, queued } = gate;
  const routes = users.map((user) => user.name);
  return { name, kind, limit: limit === Infinity ? undefined : limit, inFlight, queued, routes };
}

const kindOf = (route: Pick<RouteState, 'kind'>): GateSnapshot['kind'] => (route.kind === 'work' ? 'work' : 'route');

/** Every gate that has a limit now, and the process gate always. */
export function snapshotGates({ process, pools }: Flow, routes: RouteState[], caps: Gate<Ticket>[]): GateSnapshot[] {
  return [
    describe(process.gate, 'process', [], Math.min(process.gate.limit, process.memoryCeiling)),
    ...[...pools.all].map((pool) => describe(pool.gate, kindOf(pool), [...pool.members.keys()], pool.control.limit)),
    ...routes.flatMap((route) => {
      const gate = route.pool ? undefined : (route.stall ?? route.cap);
      return gate ? [describe(gate, kindOf(route), [route])] : [];
    }),
    ...caps.map((gate) => describe(gate, 'rule', [])),
  ];
}
