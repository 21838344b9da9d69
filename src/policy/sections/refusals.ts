// The bodies and headers that a policy gives its refusals.
import { type Field, type Fields, isMapping } from '../fields.ts';
import { quote, suggest } from '../wording.ts';
import { parseHeaderName } from './match.ts';

export interface RefusalTemplate {
  /** Text, or data to send as JSON. Without it, the body is the usual problem. */
  readonly body?: unknown;
  /** By name in lower case. */
  readonly headers: Readonly<Record<string, string>>;
}

export type RefusalTemplates = Readonly<Partial<Record<429 | 503, RefusalTemplate | undefined>>>;

export interface RefusalInput {
  body?: string | object;
  headers?: Readonly<Record<string, string | number | boolean>>;
}

export const PLACEHOLDER = /\{\{\s*([\w.-]+)\s*\}\}/g;
export const HEADER_PLACEHOLDER = 'header.';
const PLACEHOLDERS = ['status', 'reason', 'detail', 'limit', 'retryAfter', 'method', 'path'] as const;
export type Placeholder = (typeof PLACEHOLDERS)[number];

/** These frame the message, and HTTP/2 forbids most of them. */
const FRAMING =
  /^(content-(length|encoding)|transfer-encoding|(proxy-)?connection|keep-alive|upgrade|te|trailer|http2-settings)$/;
const CREDENTIALS = /^header\.(cookie|(proxy-)?authorization)$/i;
const LONGEST_BODY = 65_536;
const LONGEST_HEADER = 1000;
const MOST_HEADERS = 16;

export function refusalsSchema(f: Fields): Field<RefusalTemplates> {
  return f.section('What refused HTTP clients are sent, by status.', {
    429: f.optional(refusalSchema(f, 'For a spent rate limit.')),
    503: f.optional(refusalSchema(f, 'For overload.')),
  });
}

export function refusalSchema(f: Fields, description: string): Field<RefusalTemplate> {
  const written = f.section(description, {
    body: f.optional(f.data('Text, or data to send as JSON. {{retryAfter}} and the like are filled in.', parseBody)),
    headers: f.optional(
      f.dictionary('Added to the usual ones, or in their place.', f.scalar('A value.', parseValue), MOST_HEADERS),
    ),
  });
  return f.convert(written, ({ body, headers: given = {} }, report) => {
    const headers = Object.fromEntries(Object.entries(given).map(([name, text]) => [parseHeaderName(name), text]));
    for (const name of Object.keys(headers).filter((each) => FRAMING.test(each))) {
      report(`The header ${quote(name)} is set by the server itself.`, ['headers']);
    }
    const type = headers['content-type'];
    const syntax = syntaxOf(type, body);
    if (type?.includes('{{')) report('The content-type must be fixed.', ['headers']);
    else if (typeof body !== 'string' && syntax !== 'json')
      report('This content-type needs a body of text.', ['headers']);
    else if (syntax === undefined && String(body).search(PLACEHOLDER) >= 0) {
      report('Placeholders can be escaped only in plain text, JSON, HTML and XML.', ['body']);
    }
    return { body, headers };
  });
}

/** How text is escaped in a body of this content type. */
export function syntaxOf(type: string | undefined, body: unknown): 'text' | 'json' | 'markup' | undefined {
  if (type === undefined) return typeof body === 'string' ? 'text' : 'json';
  // Browsers take the last of several types.
  const [, subtype = ''] = /^\w+\/(?:[\w.-]+\+)?([\w.-]+)\s*(?:;[^,]*)?$/.exec(type.toLowerCase()) ?? [];
  return subtype === 'plain'
    ? 'text'
    : subtype === 'json'
      ? 'json'
      : /^(html|xml)$/.test(subtype)
        ? 'markup'
        : undefined;
}

function parseBody(value: unknown): unknown {
  const body = isMapping(value) || Array.isArray(value) ? value : String(value);
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  if (text.length > LONGEST_BODY) throw new RangeError(`It is longer than ${LONGEST_BODY} characters.`);
  checkPlaceholders(text);
  return body;
}

function parseValue(value: unknown): string {
  const text = String(value).trim();
  if (text.length > LONGEST_HEADER || !/^[ -~]*$/.test(text)) {
    throw new RangeError(`A header's value is one line of ASCII, of up to ${LONGEST_HEADER} characters.`);
  }
  checkPlaceholders(text);
  return text;
}

function checkPlaceholders(text: string): void {
  for (const [, name = ''] of text.matchAll(PLACEHOLDER)) {
    if (CREDENTIALS.test(name)) throw new RangeError(`${quote(name)} holds credentials, so it is never sent back.`);
    if (name.startsWith(HEADER_PLACEHOLDER) || PLACEHOLDERS.includes(name as Placeholder)) continue;
    throw new RangeError(`${quote(name)} is not a placeholder. ${suggest(name, [...PLACEHOLDERS, 'header.NAME'])}`);
  }
}
