// The text of a policy, YAML or JSON, as plain data that remembers its lines.
import type { CST, Document, Node, YAMLError } from 'yaml';
import { foldName } from '../policy/wording.ts';
import { loadYaml, type Yaml } from './libraries.ts';
import { plainData, type Fail } from './plain-data.ts';
import { PolicyError } from './policy-error.ts';
import { MOST_DEPTH, REFERENCE, type Path } from './variables.ts';

export interface PolicyDocument {
  readonly data: unknown;
  /** The line of the value at `path`, or of the nearest one above it that exists. */
  lineOf(path: Path): number | undefined;
}

export const MOST_POLICY_BYTES = 1024 * 1024;
// Text copied from a web page often holds these, and neither can be seen.
const NO_BREAK_SPACE = '\u00a0';
const ZERO_WIDTH_SPACE = '\u200b';

// The library's own words quote the text, which may hold a secret, or speak of its internals.
const SYNTAX_FAULTS: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'A tab is used to indent. Use spaces.',
  BLOCK_AS_IMPLICIT_KEY: 'A key stands where a value should. Check the indentation, and quote a value that holds ": ".',
  MULTILINE_IMPLICIT_KEY: 'A key runs over several lines. Check the indentation, and put a space after each ":".',
  BAD_INDENT: 'The indentation does not match the lines above, or a bracket above is not closed.',
  BAD_DQ_ESCAPE: 'A backslash in double quotes starts an escape. Use single quotes.',
  BAD_ALIAS: 'A value that starts with "*" or "&" must be in quotes.',
  BAD_SCALAR_START: 'A value that starts with this character must be in quotes.',
  TAG_RESOLVE_FAILED: 'A value that starts with "!" must be in quotes.',
  UNEXPECTED_TOKEN:
    'This is not valid YAML. Check the brackets, quotes and indentation. Within { }, quote a path such as /a/{id}.',
};

/** `source` names the text in a PolicyError. */
export function parseDocument(text: string, source: string): PolicyDocument {
  const yaml = loadYaml();
  const lines = new yaml.LineCounter();
  const fail: Fail = (offset, message) => {
    throw new PolicyError(source, [{ line: offset === undefined ? undefined : lines.linePos(offset).line, message }]);
  };
  if (Buffer.byteLength(text) > MOST_POLICY_BYTES) fail(undefined, 'It is larger than the limit of 1 MiB.');
  if (text.includes('\0')) fail(undefined, 'It is not UTF-8 text. If it was saved as UTF-16, save it as UTF-8.');

  // The braces of a variable would end a mapping such as { port: ${PORT} }, so they are hidden from the parser.
  const references: string[] = [];
  const masked = text
    .replace(/\r\n?/g, '\n')
    .replaceAll(NO_BREAK_SPACE, ' ')
    .replaceAll(ZERO_WIDTH_SPACE, '')
    .replace(REFERENCE, (reference) => `\uE000${references.push(reference) - 1}\uE001`);
  const unmask = (value: string): string =>
    value.includes('\uE000') ? value.replace(/\uE000(\d+)\uE001/g, (all, at: number) => references[at] ?? all) : value;

  const tokens = tokenize(yaml, masked, lines.addNewLine, fail);
  const foreign = masked.search(/^[ \t]*(?:```|\/\/)/m);
  if (foreign >= 0) fail(foreign, 'This line is from Markdown or JavaScript. A comment starts with #.');
  const document = compose(yaml, tokens, fail);
  return {
    data: plainData(yaml, document, unmask, fail),
    lineOf: (path) => lines.linePos(offsetOf(yaml, document, path, unmask)).line,
  };
}

/** Depth is checked on the way, since deep nesting would overflow the stack further on. */
function tokenize(yaml: Yaml, text: string, onNewLine: (offset: number) => void, fail: Fail): CST.Token[] {
  const parser = new yaml.Parser(onNewLine);
  const tokens: CST.Token[] = [];
  onNewLine(0);
  for (const lexeme of new yaml.Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (parser.stack.length > MOST_DEPTH + 2) fail(parser.offset, `It is nested more than ${MOST_DEPTH} levels deep.`);
  }
  return [...tokens, ...parser.end()];
}

function compose(yaml: Yaml, tokens: CST.Token[], fail: Fail): Document.Parsed {
  // The library's check for repeated keys is quadratic, so plainData does that.
  const documents = [...new yaml.Composer({ uniqueKeys: false }).compose(tokens, true)];
  for (const { errors, warnings } of documents) {
    const error = errors[0] ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (error) fail(error.pos[0], SYNTAX_FAULTS[error.code] ?? `${error.message.split(': ')[0]}.`);
  }
  const [first, second] = documents.filter(({ contents }) => !yaml.isScalar(contents) || contents.value !== null);
  if (second) fail(second.range[0], 'A second document starts here. A policy is one document.');
  return first ?? (documents[0] as Document.Parsed);
}

function offsetOf(yaml: Yaml, document: Document.Parsed, path: Path, unmask: (text: string) => string): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range[0] ?? 0;
  for (const step of path) {
    if (yaml.isAlias(node)) node = node.resolve(document);
    // One item may stand where a list is expected.
    if (step === 0 && !yaml.isSeq(node)) continue;
    const pairs = yaml.isMap(node) ? node.items : [];
    const names = pairs.map(({ key }) => unmask(String(yaml.isScalar(key) ? key.value : '')));
    const pair = pairs[names.indexOf(String(step))] ?? pairs[names.map(foldName).indexOf(foldName(String(step)))];
    const marker = yaml.isSeq(node) ? node.items[Number(step)] : pair?.key;
    offset = (marker as Node | undefined)?.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}
