import type { Field, Fields } from '../fields.ts';
import { quote } from '../wording.ts';

export interface AdminSettings {
  readonly port: number;
  readonly host: string;
  readonly allowedHosts: readonly string[];
}

export interface AdminInput {
  port: number;
  host?: string;
  allowedHosts?: string | readonly string[];
}

export function adminSchema(f: Fields): Field<AdminSettings> {
  const admin = f.section('Serves /metrics, /status and the live page.', {
    port: f.count('The port to listen on. 0 takes a free one.', 0, 65_535),
    host: f.optional(f.text('The address to listen on. Default: 127.0.0.1.')),
    allowedHosts: f.optional(
      f.list(
        "Names by which the port may be reached, besides IP addresses, localhost and the machine's own name.",
        f.convert(f.text('A host name, such as app.internal.'), parseHostName),
      ),
    ),
  });
  return f.convert(admin, (written) => ({
    port: written.port,
    host: written.host ?? '127.0.0.1',
    allowedHosts: written.allowedHosts ?? [],
  }));
}

/** A port is accepted and dropped, since a proxy or a tunnel may change it. */
function parseHostName(text: string): string {
  const name = /^([\w-]+(?:\.[\w-]+)*)\.?(?::\d+)?$/.exec(text)?.[1];
  if (!name) throw new RangeError(`${quote(text)} is not a host name, such as app.internal.`);
  return name.toLowerCase();
}
