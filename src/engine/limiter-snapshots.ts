import type { Admission } from './admission.ts';
import type { Target } from './calls.ts';
import type { FixedLimiter, Limiter } from './limiter.ts';
import type { Route } from './route.ts';
import type { GateSnapshot } from './snapshot.ts';

function describe(
  limiter: Limiter,
  kind: GateSnapshot['kind'],
  inFlight: number,
  users: Iterable<Route>,
): GateSnapshot {
  const { name, limit, queue } = limiter;
  const routes = Array.from(users, (user) => user.name);
  return { name, kind, limit: limit === Infinity ? undefined : limit, inFlight, queued: queue.size, routes };
}

/** Every limiter that has a limit now, and that of the process always. */
export function snapshotLimiters(
  { process, resources, routes }: Admission,
  caps: Iterable<FixedLimiter>,
  targets: Iterable<Target>,
): GateSnapshot[] {
  const limited = [
    ...resources.inference.groups.map(({ limiter, members }) =>
      describe(limiter, 'route', limiter.slots.inFlight, members),
    ),
    ...[...routes].flatMap((route) =>
      route.kind === 'request' ? describe(route.limiter, 'route', route.limiter.inFlight, [route]) : [],
    ),
    ...Array.from(targets, ({ route, rules: { cap } }) => {
      const limiters = [...(cap ? [cap] : []), ...route.limiters];
      const tightest = limiters.reduce((a, b) => (b.limit < a.limit ? b : a));
      const queued = limiters.reduce((sum, { queue }) => sum + queue.size, 0);
      return { ...describe(tightest, 'work', cap?.slots.inFlight ?? route.limiter.inFlight, [route]), queued };
    }),
    ...Array.from(caps, (cap) => describe(cap, 'rule', cap.slots.inFlight, [])),
  ];
  return [
    describe(process, 'process', process.slots.inFlight, []),
    ...limited.filter(({ limit }) => limit !== undefined),
  ];
}
