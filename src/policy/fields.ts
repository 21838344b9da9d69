// The vocabulary in which sections describe themselves. One description gives validation and the JSON Schema.
import type * as zod from 'zod/mini';
import type { Rate } from './policy.ts';
import { parseBytes, parseCount, parseDuration, parseFlag, parseRate, parseShare } from './units.ts';
import { foldName, parseChoice, quote, suggest } from './wording.ts';

export type Field<Value> = zod.ZodMiniType<Value>;
export type Zod = Pick<
  typeof zod,
  'array' | 'optional' | 'pipe' | 'record' | 'registry' | 'strictObject' | 'string' | 'transform' | 'union' | 'unknown'
>;

type Shape = Record<string, Field<unknown>>;
type ValuesOf<S extends Shape> = { [Key in keyof S]: zod.output<S[Key]> };
type JsonSchema = Record<string, unknown>;
type Scalar = string | number | boolean;
type Report = (message: string, path?: PropertyKey[]) => void;

/** Marks an issue that says only "this is the other form", so that `either` can pass over it. */
export const WRONG_FORM = 'wrongForm';
const VARIABLE = { type: 'string', pattern: '\\$\\{.+\\}' };
const MOST_ENTRIES = 10_000;
const MOST_KEYS = 100;

export class Fields {
  readonly notes: zod.core.$ZodRegistry<JsonSchema>;
  /** Every fixed key of every section, folded. */
  readonly keys = new Set<string>();
  readonly #z: Zod;

  constructor(z: Zod) {
    this.#z = z;
    this.notes = z.registry<JsonSchema>();
  }

  /** One value. `parse` throws an error that names the cause, showing the value only through `quote`. */
  scalar<Value>(description: string, parse: (value: Scalar) => Value, json: JsonSchema = {}): Field<Value> {
    const input = this.#z.unknown();
    this.notes.add(input, { description, ...(json.anyOf ? {} : { type: ['string', 'number'] }), ...json });
    return this.#z.pipe(input, this.#step(isScalar, 'one value', parse)) as Field<Value>;
  }

  /** Text, a list or a mapping, whatever it holds. */
  data<Value>(description: string, parse: (value: unknown) => Value): Field<Value> {
    const input = this.#z.unknown();
    this.notes.add(input, { description });
    return this.#z.pipe(input, this.#step(isAnything, '', parse)) as Field<Value>;
  }

  text(description: string): Field<string> {
    return this.scalar(description, (value) => {
      const text = String(value).trim();
      if (text === '') throw new RangeError('It is empty.');
      return text;
    });
  }

  flag(description: string): Field<boolean> {
    return this.scalar(description, parseFlag, { anyOf: [{ type: 'boolean' }, VARIABLE] });
  }

  count(description: string, least?: number, most?: number): Field<number> {
    return this.scalar(description, (value) => parseCount(value, least, most));
  }

  /** In milliseconds. A bare number is refused, since half of its readers would take it for seconds. */
  duration(description: string): Field<number> {
    return this.scalar(description, (value) => parseDuration(String(value)), { examples: ['250ms', '10s'] });
  }

  rate(description: string): Field<Rate> {
    return this.scalar(description, parseRate, { type: 'string', examples: ['100/s', '5/min', '10/15min'] });
  }

  share(description: string): Field<number> {
    return this.scalar(description, parseShare, { examples: ['50%'] });
  }

  bytes(description: string): Field<number> {
    return this.scalar(description, parseBytes, { examples: ['512MiB'] });
  }

  choice<const Name extends string>(description: string, names: readonly Name[]): Field<Name> {
    return this.scalar(description, (value) => parseChoice(value, names), { anyOf: [{ enum: names }, VARIABLE] });
  }

  /** A key that may be left out. Give its default with `??` in `convert`. */
  optional<Value>(field: Field<Value>): Field<Value | undefined> {
    return this.#z.optional(field);
  }

  /** A list. One item may stand alone. */
  list<Value>(description: string, item: Field<Value>, most = MOST_ENTRIES): Field<Value[]> {
    const items = this.#z.array(item);
    this.notes.add(items, { description, maxItems: most });
    const wrap = this.#step(isAnything, '', (value) => bounded(Array.isArray(value) ? value : [value], most));
    return this.#z.pipe(wrap, items) as Field<Value[]>;
  }

  /** As `list`, for an item that has two forms. Editors and problems then know of an item that stands alone. */
  oneOrList<Value>(description: string, item: Field<Value>, most: number): Field<Value[]> {
    const items = this.#z.array(item);
    this.notes.add(items, { description, maxItems: most });
    const check = this.#step(Array.isArray, 'a list', (value) => {
      if (value.length === 0) throw new RangeError('It is empty.');
      return bounded(value, most);
    });
    return this.convert(
      this.either(item, this.#z.pipe(check, items) as Field<Value[]>),
      (value) => [value].flat() as Value[],
    );
  }

  /** A mapping whose keys the user chooses. They may be secrets, so messages never show them. */
  dictionary<Value>(description: string, item: Field<Value>, most = MOST_ENTRIES): Field<Record<string, Value>> {
    const entries = this.#z.record(this.#z.string(), item);
    this.notes.add(entries, { description, maxProperties: most });
    const check = this.#step(isMapping, 'a mapping', (value) => {
      if (Object.hasOwn(value, '__proto__')) throw new RangeError('"__proto__" cannot be a key.');
      return Object.fromEntries(bounded(Object.entries(value), most));
    });
    return this.#z.pipe(check, entries) as Field<Record<string, Value>>;
  }

  /** A mapping with fixed keys, in any case and with any word separator. A key with no value counts as left out. */
  section<S extends Shape>(description: string, shape: S): Field<ValuesOf<S>> {
    const names = Object.keys(shape);
    for (const name of names) this.keys.add(foldName(name));
    const object = this.#z.strictObject(shape);
    const required = names.filter((name) => shape[name]?.def.type !== 'optional');
    this.notes.add(object, required.length > 0 ? { description, required } : { description });
    const respell = this.#step(isMapping, `a mapping with keys such as ${names[0]}`, (value, report) => {
      const known: Record<string, unknown> = {};
      for (const [key, item] of bounded(Object.entries(value), MOST_KEYS)) {
        const name = names.includes(key) ? key : names.find((candidate) => foldName(candidate) === foldName(key));
        if (name === undefined) report(unknownKey(key, item, names), [key]);
        else if (name in known) report(`"${name}" is given twice.`, [key]);
        else if (item !== null && item !== undefined) known[name] = item;
      }
      return known;
    });
    return this.#z.pipe(respell, object as Field<unknown>) as Field<ValuesOf<S>>;
  }

  /** A short form (one value) or a long one (a section or list). */
  either<Short, Long>(short: Field<Short>, long: Field<Long>): Field<Short | Long> {
    const forms = (field: Field<unknown>): Field<unknown>[] =>
      (field.def as { options?: Field<unknown>[] }).options ?? [field];
    return this.#z.union([...forms(short), long]) as Field<Short | Long>;
  }

  /** Turns what was written into its resolved form. `resolve` may throw, or `report` a problem at a path below. */
  convert<From, To>(field: Field<From>, resolve: (value: From, report: Report) => To): Field<To> {
    const step = this.#step(isAnything, '', (value, report) => resolve(value as From, report));
    return this.#z.pipe(field as Field<unknown>, step) as Field<To>;
  }

  #step<From>(
    fits: (value: unknown) => value is From,
    form: string,
    run: (value: From, report: Report) => unknown,
  ): Field<unknown> {
    return this.#z.transform((input: unknown, { issues }) => {
      const report: Report = (message, path = []) => void issues.push({ code: 'custom', input, message, path });
      try {
        if (input === undefined || input === null) report('It is missing.');
        else if (fits(input)) return run(input, report);
        else issues.push({ code: 'custom', input, message: `It must be ${form}.`, params: { [WRONG_FORM]: true } });
      } catch (error) {
        report((error as Error).message);
      }
      return undefined;
    });
  }
}

function unknownKey(key: string, value: unknown, names: readonly string[]): string {
  const advice = suggest(key, names);
  if (value !== null || advice.endsWith('?')) return `Unknown key ${quote(key)}. ${advice}`;
  // In { password: a,b } the tail of the password becomes a key, so it is not shown.
  return `An unknown key has no value. A value with a comma in it must be in quotes. ${advice}`;
}

function bounded<Item>(items: Item[], most: number): Item[] {
  if (items.length > most) throw new RangeError(`It has ${items.length} entries, and the limit is ${most}.`);
  return items;
}

function isAnything(_value: unknown): _value is unknown {
  return true;
}

function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  // A URL, a Map or a Promise has no keys, and would otherwise pass as a policy that sets nothing.
  return /^\[object (Object|Module)\]$/.test(Object.prototype.toString.call(value));
}
