// The libraries that reading a policy needs, each loaded at first use.
import { library } from '../platform/library.ts';
import type { Ipaddr } from '../policy/addresses.ts';
import type { Zod } from '../policy/fields.ts';

export type Yaml = Pick<
  typeof import('yaml'),
  'Composer' | 'Lexer' | 'LineCounter' | 'Parser' | 'isAlias' | 'isMap' | 'isSeq' | 'isScalar'
>;

export const loadZod = (): Zod => library('zod/mini');
export const loadYaml = (): Yaml => library('yaml');
export const loadIpaddr = (): Ipaddr => library('ipaddr.js');
