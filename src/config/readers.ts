// The parts of zod and yaml that reading a policy uses. The build makes one small file of them,
// which loads in a fifteenth of the time that the two packages take. Import only types from here.
import { Composer, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser } from 'yaml';
import { array, optional, pipe, record, registry, strictObject, string, transform, union, unknown } from 'zod/mini';
import type { Zod } from '../policy/fields.ts';

export const yaml = { Composer, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser };
export const zod: Zod = { array, optional, pipe, record, registry, strictObject, string, transform, union, unknown };
