import type { Field, Fields } from '../fields.ts';
import { parseChoice, quote } from '../wording.ts';

/** Every part that is given must fit. */
export interface Match {
  readonly methods?: readonly string[];
  readonly path?: string;
  readonly host?: string;
  readonly header?: Readonly<Record<string, string>>;
}

export type MatchInput =
  | string
  | {
      method?: string | readonly string[];
      path?: string;
      host?: string;
      header?: Readonly<Record<string, string | number | boolean>>;
    };

// What Node's HTTP/1 parser accepts, so that a misspelt method cannot pass as an unusual one.
export const METHODS =
  'GET HEAD POST PUT PATCH DELETE OPTIONS QUERY CONNECT TRACE ACL BIND CHECKOUT COPY LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY PROPFIND PROPPATCH PURGE REBIND REPORT SEARCH SOURCE SUBSCRIBE UNBIND UNLINK UNLOCK UNSUBSCRIBE';
export const MOST_PATTERN_SEGMENTS = 32;
const LONGEST_MATCH = 1000;

export function matchSchema(f: Fields): Field<Match> {
  const line = f.scalar('Methods and a path, such as "POST /checkout/**".', (value) => parseLine(String(value)), {
    type: 'string',
  });
  const words = f.scalar('A method, such as POST. GET also covers HEAD.', (value) => parseMethods(String(value)));
  const parts = f.section('Every part that is given must fit.', {
    method: f.optional(f.either(words, f.list('Methods, of which one must fit.', words))),
    path: f.optional(f.scalar('A path. * and :name stand for one segment, ** for any number.', parsePath)),
    host: f.optional(f.scalar('A host name, with a port if it matters. * stands for any text.', parseHost)),
    header: f.optional(f.dictionary('Headers or gRPC metadata, by name.', f.text('* stands for any text.'), 16)),
  });
  const mapping = f.convert(parts, ({ method, path, host, header = {} }) => {
    const headers = Object.entries(header).map(([name, text]) => [parseHeaderName(name), text]);
    // Read as "everything", a forgotten value could exempt the whole service.
    if (!method?.flat().length && !path && !host && headers.length === 0) {
      throw new RangeError('It names nothing. For every request, write /**.');
    }
    const methods = method && someMethods(method.flat());
    return { methods, path, host, header: headers.length > 0 ? Object.fromEntries(headers) : undefined };
  });
  return f.either(line, mapping);
}

export function headerNameSchema(f: Fields, description: string): Field<string> {
  return f.scalar(description, parseHeaderName, { type: 'string', examples: ['x-api-key'] });
}

/** The match on one line. Header values are left out, since they may be API keys. */
export function describeMatch({ methods, host, path, header }: Match): string {
  const headers = header && `[${Object.keys(header).join(', ')}]`;
  return [methods?.join(','), `${host ?? ''}${path ?? '/**'}`, headers].filter(Boolean).join(' ');
}

function parseLine(text: string): Match {
  if (text.length > LONGEST_MATCH) throw new RangeError(`It is longer than ${LONGEST_MATCH} characters.`);
  const start = text.search(/\/|\*+\s*$/);
  const words = start < 0 ? text : text.slice(0, start);
  const looksLikePath = start < 0 ? !/^[A-Z\s,|]+$/.test(text) : /\S$/.test(words);
  if (looksLikePath || text.trim() === '') {
    throw new RangeError(`${quote(text)} needs a path that starts with "/", as in "POST /login" or "/reports/**".`);
  }
  return { methods: someMethods(parseMethods(words)), path: start < 0 ? undefined : parsePath(text.slice(start)) };
}

function parseMethods(text: string): string[] {
  const words = text.split(/[\s,|]+/).filter(Boolean);
  return words.map((word) => (/^(\*|any|all)$/i.test(word) ? '*' : parseChoice(word, METHODS.split(' '))));
}

function someMethods(methods: string[]): string[] | undefined {
  return methods.length === 0 || methods.includes('*') ? undefined : [...new Set(methods)];
}

function parsePath(value: unknown): string {
  const path = String(value).trim();
  if (path === '*' || path === '**') return '/**';
  const fault = pathFault(path);
  if (fault) throw new RangeError(`${quote(path)} ${fault}.`);
  return path;
}

function pathFault(path: string): string | undefined {
  const segments = path.split('/').slice(1);
  if (path.length > LONGEST_MATCH) return `is longer than ${LONGEST_MATCH} characters`;
  if (!path.startsWith('/')) return 'must start with "/"';
  if (/[?#]/.test(path)) return 'has a query or fragment. Only the path is matched';
  if (/\s/.test(path)) return 'has a space. A rule takes one path; write a space within it as %20';
  if (/\(\.[*+]|[\\^|]|\/\.\*$|\$$/.test(path)) return 'looks like a regular expression. Use * and ** instead';
  if (/\{[^}]*,/.test(path)) return 'lists alternatives. Write one rule for each';
  if (path.includes('//') || segments.includes('.') || segments.includes('..')) return 'has an empty or dot segment';
  if (segments.some((part) => part.includes('**') && part !== '**')) return 'must have ** as a whole segment: /a/**';
  if (segments.length > MOST_PATTERN_SEGMENTS) return `has more than ${MOST_PATTERN_SEGMENTS} segments`;
  return undefined;
}

function parseHost(value: unknown): string {
  const host = String(value).trim().toLowerCase();
  if (/^([\w*.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/.test(host)) return host.replace(/\.(?=$|:)/, '');
  throw new RangeError(`${quote(value)} is not a host. Write it like api.example.com, with no scheme or path.`);
}

export function parseHeaderName(value: unknown): string {
  const name = String(value).trim().toLowerCase();
  if (/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return name;
  // What stands here by mistake is often "name: secret", so it is not shown.
  throw new RangeError('A header name has only letters, digits and hyphens, as in x-api-key.');
}
