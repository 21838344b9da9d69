import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { parseRate } from '../units.ts';

export interface ConnectionSettings {
  readonly pace?: Rate | 'auto' | undefined;
  readonly max?: number | undefined;
  readonly maxPerAddress?: number | undefined;
  readonly maxWaiting: number;
  readonly maxWaitMs: number;
}

export interface ConnectionsInput {
  pace?: string;
  max?: number;
  maxPerAddress?: number;
  maxWaiting?: number;
  maxWait?: string;
}

export function connectionsSchema(f: Fields): Field<ConnectionSettings> {
  const section = f.section('Limits on new and open connections.', {
    pace: f.optional(
      f.scalar('The rate at which new connections reach the app, or auto.', parsePace, {
        examples: ['auto', '1000/s'],
      }),
    ),
    max: f.optional(f.count('The most connections open at once in one process, waiting ones included.')),
    maxPerAddress: f.optional(f.count('The same for one client address. Trusted proxies have no such cap.')),
    maxWaiting: f.optional(f.count('The most connections that wait for the pace. Default: 20000.', 0)),
    maxWait: f.optional(f.duration('The longest that a connection waits for the pace. Default: 30s.')),
  });
  return f.convert(section, ({ maxWaiting = 20_000, maxWait = 30_000, ...caps }) => ({
    ...caps,
    maxWaiting,
    maxWaitMs: maxWait,
  }));
}

function parsePace(value: unknown): Rate | 'auto' {
  return String(value).trim().toLowerCase() === 'auto' ? 'auto' : parseRate(value);
}
