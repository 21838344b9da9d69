// The libraries that reading a policy needs, each loaded at first use.
import { library } from '../platform/library.ts';
import type { Ipaddr } from '../policy/addresses.ts';
import type { Zod } from '../policy/fields.ts';
import type * as Readers from './readers.ts';

export type Yaml = typeof Readers.yaml;

/** The build sets this to its bundle of readers.ts. Run from source, the packages themselves serve. */
declare const READERS_BUNDLE: string | undefined;

export function loadZod(): Zod {
  return typeof READERS_BUNDLE === 'string' ? library<typeof Readers>(READERS_BUNDLE).zod : library('zod/mini');
}

export function loadYaml(): Yaml {
  return typeof READERS_BUNDLE === 'string' ? library<typeof Readers>(READERS_BUNDLE).yaml : library('yaml');
}

export function loadIpaddr(): Ipaddr {
  return library('ipaddr.js');
}
