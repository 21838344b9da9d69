import type { Random } from '../../base/random.ts';

export interface Phase {
  readonly ratePerSecond: number;
  readonly durationMs: number;
}

export interface Arrival {
  /** From the start of the load. */
  readonly atMs: number;
  readonly phase: number;
  /** How far into its phase, from 0 to 1. */
  readonly position: number;
}

/** A Poisson process. Its gaps have no memory, so each phase may start afresh. */
export function* poissonArrivals(phases: readonly Phase[], random: Random): Generator<Arrival, undefined> {
  let startMs = 0;
  for (const [phase, { ratePerSecond, durationMs }] of phases.entries()) {
    const gapMs = (): number => (-Math.log(1 - random()) * 1000) / ratePerSecond;
    for (let atMs = gapMs(); atMs < durationMs; atMs += gapMs()) {
      yield { atMs: startMs + atMs, phase, position: atMs / durationMs };
    }
    startMs += durationMs;
  }
}

/** Returns a function that picks one of `items`, each in proportion to its share. */
export function weightedPicker<Item extends { readonly share: number }>(items: Item[], random: Random): () => Item {
  const total = items.reduce((sum, item) => sum + item.share, 0);
  return () => {
    let left = random() * total;
    return items.find((item) => (left -= item.share) < 0) ?? items[0]!;
  };
}
