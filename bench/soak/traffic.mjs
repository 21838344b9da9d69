import { runLoad, runPhases } from '../support/load.mjs';
import { short } from '../support/measure.mjs';

// Half of the mix needs the pool, which serves 100 a second.
const CAPACITY_PER_SECOND = 200;
const LOADS = [0.3, 3, 0.8, 0.1, 2, 1.2];
const CALLERS = 100;
// The agent's longest wait is 5 s.
const PATIENCE_MS = 10_000;

function mixFor(round) {
  const callers = Array.from({ length: CALLERS }, (_, at) => ({
    share: 10 / CALLERS,
    path: `/limited/${round * CALLERS + at}`,
    headers: { 'x-api-key': `key-${round}-${at}` },
  }));
  const patient = [
    { share: 5, path: '/pool/critical' },
    { share: 20, path: '/pool/normal' },
    { share: 15, path: '/pool/low' },
    { share: 15, path: '/cpu' },
    { share: 10, path: '/guarded' },
    { share: 4, path: '/upload', body: Buffer.alloc(100_000) },
    { share: 4, path: '/stream', keepAlive: false },
    ...callers,
  ];
  const aborting = [
    { share: 10, path: '/pool/normal', timeoutMs: 20 },
    { share: 2, path: '/stream', timeoutMs: 10 },
    { share: 4, path: '/cancellable', timeoutMs: 50 },
    // The agent waits seconds for such a handler before it frees the slot, which a short run has no time for.
    ...(short ? [] : [{ share: 1, path: '/never', timeoutMs: 100 }]),
  ];
  const named = (name, kinds) => kinds.map((kind) => ({ ...kind, name }));
  return [...named('patient', patient), ...named('aborting', aborting)];
}

/** One round of rising and falling load, with new callers, starting at a different point each time. */
export async function playRound(url, round, durationMs) {
  const phases = LOADS.map((_, at) => ({
    ratePerSecond: CAPACITY_PER_SECOND * LOADS[(at + round) % LOADS.length],
    durationMs: durationMs / LOADS.length,
  }));
  const results = await runPhases(
    { url, mix: mixFor(round), seed: round, connections: 8, timeoutMs: PATIENCE_MS },
    phases,
  );
  const sum = (count) => results.reduce((total, result) => total + count(result), 0);
  return {
    requests: sum((result) => result.offered),
    refused: sum((result) => result.refused),
    aborted: sum(({ kinds }) => kinds.aborting.timedOut),
    unanswered: sum(({ kinds: { patient } }) => patient.offered - patient.served - patient.refused),
  };
}

/** Counts what a rested service fails to serve of a burst that it has room for. Shedding that latched shows here. */
export async function unservedAtRest(url) {
  const mix = [{ path: '/cpu', share: 20 }, { path: '/pool/normal' }];
  const burst = { ratePerSecond: 1000, durationMs: 30, connections: 8, timeoutMs: PATIENCE_MS };
  const { offered, served } = await runLoad({ url, mix, ...burst });
  return offered - served;
}
