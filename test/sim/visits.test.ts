// Who is refused, and when nobody is.
import { above, below, exactly, simulate } from './cases.ts';
import { burstOfSeconds, inventedKeys, regulars, steadyCallers, visits } from './visits.ts';

const FEW = { seeds: 6 };
const FLEET = { replicas: 3, costMs: 6 };

for (const service of [{}, { resource: 'unseen' }, { resource: 'pool' }, { namedBy: 'proxy' }, { load: 1.3 }]) {
  simulate('capacity goes to whole visits', visits, service, { whole: above(0.92) }, FEW);
}
for (const service of [{ resource: 'unseen' }, { resource: 'pool' }, { namedBy: 'proxy' }, { load: 10 }]) {
  simulate('replicas agree on whom they serve', visits, { ...FLEET, ...service }, { whole: above(0.8) }, FEW);
}
simulate(
  'a page asks for much, after a pause',
  visits,
  { steps: [1, 10, 1], thinkMs: 400 },
  { whole: above(0.75) },
  FEW,
);
simulate('callers with one request each are served in time', visits, { steps: [1] }, { onTime: above(0.9) }, FEW);
for (const hog of [{}, { namedBy: 'proxy' }, { hogNamedBy: 'invention' }]) {
  simulate('a heavy caller spoils no visits', visits, { load: 0.5, hog: 3, ...hog }, { visitors: above(0.99) }, FEW);
}
simulate('invented keys get no more than their share of the requests', inventedKeys, {}, { share: below(0.77) }, FEW);
// A round takes 20 s. A caller whose turn comes while the cut-off is still being found may lose the start of it.
simulate(
  'every caller gets a turn',
  regulars,
  { obey: false },
  { shutOutMs: below(30_000), goodput: above(0.95) },
  FEW,
);
for (const replicas of [1, 3]) {
  const bars = { onReturn: above(0.9), goodput: above(0.95) };
  simulate('Retry-After says when the turn comes', regulars, { obey: true, replicas }, bars, FEW);
}

for (const resource of ['loop', 'pool']) {
  const bars = { paid: exactly(1), goodput: above(0.9) };
  simulate('callers that ask steadily are served in time', steadyCallers, { resource }, bars, FEW);
}

for (const resource of ['loop', 'unseen', 'pool']) {
  for (const callers of [1, 1000]) {
    simulate(
      'a burst is served whole',
      burstOfSeconds,
      { resource, callers },
      { refused: exactly(0), p99: below(2500) },
    );
  }
}
