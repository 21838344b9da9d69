import type { ConnectionOptions } from 'node:tls';
import { seededRandom } from '../../base/random.ts';
import { type Phase, weightedPicker } from './arrivals.ts';
import { Pool } from './pool.ts';
import { encodeRequest, parseTarget, type RequestKind, type WireRequest } from './request.ts';

export const MAX_RATE_PER_SECOND = 100_000;
export const MAX_DURATION_MS = 60 * 60_000;
const MAX_CONNECTIONS = 15_000;

/** Where a load goes, and what it is made of. */
export interface Target {
  readonly url: string;
  /** Default: GET of the URL. */
  readonly mix?: readonly RequestKind[];
  /** Connections opened before the load starts. Default 64. */
  readonly connections?: number;
  readonly tls?: ConnectionOptions;
  /** The same seed gives the same requests at the same times. Default 1. */
  readonly seed?: number;
}

export interface Client {
  readonly pool: Pool;
  readonly names: readonly string[];
  readonly nextRequest: () => WireRequest;
}

export function checkPhases(phases: readonly Phase[]): void {
  for (const { ratePerSecond, durationMs } of phases) {
    if (!(ratePerSecond >= 0 && ratePerSecond <= MAX_RATE_PER_SECOND)) {
      throw new RangeError(`The rate must be from 0 to ${MAX_RATE_PER_SECOND} a second, not ${ratePerSecond}`);
    }
    if (!(durationMs >= 0)) throw new RangeError(`The duration must be 0 ms or more, not ${durationMs}`);
  }
  if (totalMs(phases) > MAX_DURATION_MS) throw new RangeError('A load may last an hour at most');
}

export function totalMs(phases: readonly Phase[]): number {
  return phases.reduce((sum, phase) => sum + phase.durationMs, 0);
}

export async function connectClient(target: Target, maxConnections = MAX_CONNECTIONS): Promise<Client> {
  const { mix = [{}], connections = 64, seed = 1 } = target;
  if (mix.length === 0) throw new RangeError('The mix needs at least one kind of request');
  if (connections > MAX_CONNECTIONS) throw new RangeError(`A load may use ${MAX_CONNECTIONS} connections at most`);
  const url = parseTarget(target.url);
  const requests = mix.map((kind) => encodeRequest(url, kind));
  const pool = new Pool(url, target.tls, maxConnections);
  await pool.open(connections);
  // A stream of its own, so that a change of mix leaves the arrival times alone.
  const nextRequest = weightedPicker(requests, seededRandom(~seed));
  return { pool, nextRequest, names: [...new Set(requests.map((request) => request.name))] };
}
