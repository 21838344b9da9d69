// The libraries that reading a policy needs, each loaded at first use.
import { library } from '../platform/library.ts';
import type { Ipaddr } from '../policy/addresses.ts';
import type { Zod } from '../policy/fields.ts';
import type * as Readers from './readers.ts';

export type Yaml = typeof Readers.yaml;

export function loadZod(): Zod {
  return library('zod/mini');
}

export function loadYaml(): Yaml {
  return library('yaml');
}

export function loadIpaddr(): Ipaddr {
  return library('ipaddr.js');
}
