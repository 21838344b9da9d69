import type { Field, Fields } from '../fields.ts';

export interface AdminSettings {
  readonly port: number;
  readonly host: string;
}

export interface AdminInput {
  port: number;
  host?: string;
}

export function adminSchema(f: Fields): Field<AdminSettings> {
  const admin = f.section('Serves /metrics, /status and the live page.', {
    port: f.count('The port to listen on.', 0, 65_535),
    host: f.optional(f.text('The address to listen on. Default: 127.0.0.1.')),
  });
  return f.convert(admin, (written) => ({ ...written, host: written.host ?? '127.0.0.1' }));
}
