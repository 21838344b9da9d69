import { InvalidArgumentError, Option } from 'commander';

/** Makes commander report a parser's error under the option's name. */
export function optionParser<Value>(parse: (text: string) => Value): (text: string) => Value {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError((error as Error).message);
    }
  };
}

/** `-H` as curl has it. Its value is a list of names and values. */
export function headerOption(): Option {
  return new Option('-H, --header <header>', "a header, as 'name: value'; may be repeated").argParser(
    (text, earlier: [string, string][] = []) => [...earlier, optionParser(parseHeader)(text)],
  );
}

function parseHeader(text: string): [string, string] {
  const colon = text.indexOf(':');
  if (colon < 1) throw new RangeError("Write a header as 'name: value'.");
  return [text.slice(0, colon).trim(), text.slice(colon + 1).trim()];
}
