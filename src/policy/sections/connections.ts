import type { Field, Fields } from '../fields.ts';
import type { Rate } from '../policy.ts';
import { parseRate } from '../units.ts';

export interface ConnectionSettings {
  readonly pace?: Rate | 'auto';
  readonly max?: number;
}

export interface ConnectionsInput {
  pace?: string;
  max?: number;
}

export function connectionsSchema(f: Fields): Field<ConnectionSettings> {
  return f.section('Limits on new and open connections.', {
    pace: f.optional(
      f.scalar('The rate at which new connections reach the app, or auto.', parsePace, {
        examples: ['auto', '1000/s'],
      }),
    ),
    max: f.optional(f.count('The most connections open at once.')),
  });
}

function parsePace(value: unknown): Rate | 'auto' {
  return String(value).trim().toLowerCase() === 'auto' ? 'auto' : parseRate(value);
}
