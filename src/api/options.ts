import { quote, suggest } from '../policy/wording.ts';

type Parsers = Readonly<Record<string, (value: unknown) => unknown>>;
export type Parsed<Given extends Parsers> = { [Name in keyof Given]?: ReturnType<Given[Name]> };

/** Reads a function's options, each with its parser. Errors start with `subject`, and name the option and the cause. */
export function readOptions<Given extends Parsers>(subject: string, options: object, parsers: Given): Parsed<Given> {
  const parsed: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(parsers, name)) {
      throw new TypeError(`${subject} has no option ${quote(name)}. ${suggest(name, Object.keys(parsers))}`);
    }
    if (value !== undefined) parsed[name] = explained(`${subject}: ${name}`, () => parsers[name]!(value));
  }
  return parsed as Parsed<Given>;
}

export function explained<Value>(subject: string, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw new RangeError(`${subject}: ${(error as Error).message}`);
  }
}
