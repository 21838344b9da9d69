// The ways in which routers read one request target.

const ABSOLUTE_FORM = /^[a-z][a-z\d+.-]*:\/\/(?:[^/?#\\]*@)?([^/?#\\]*)/i;
// Routers read a path alike, but for case, unless it has one of these.
const UNUSUAL = /[%;\\]|\/(?:[/.]|$)/;
const DISPUTED_BOUNDS = /\/\/|\/\.\.?(?:$|[/;])|\\|%2[ef]|%5c/i;
// Escapes that form valid UTF-8, by the table in RFC 3629.
const WELL_ESCAPED = new RegExp(
  '^(?:[^%]|%[0-7]H|%(?:c[2-9a-f]|dH)T|%e0%[ab]HT|%e[1-9abcef]TT|%ed%[89]HT|%f0%[9ab]HTT|%f[1-3]TTT|%f4%8HTT)*$'
    .replaceAll('T', '%[89ab]H')
    .replaceAll('H', '[0-9a-f]'),
  'i',
);

/** The host in an absolute-form target, as in `GET http://host/path`. */
export function targetHost(target: string): string | undefined {
  return target.startsWith('/') ? undefined : ABSOLUTE_FORM.exec(target)?.[1];
}

/** The path of a target, as it was sent. */
export function targetPath(target: string): string {
  let path = target.startsWith('/') ? target : target.replace(ABSOLUTE_FORM, '');
  const query = path.indexOf('?');
  if (query >= 0) path = path.slice(0, query);
  const fragment = path.indexOf('#');
  return (fragment < 0 ? path : path.slice(0, fragment)) || '/';
}

/** The segments of a path as they were sent. The root has none. Twice as quick as `split`. */
export function segmentsOf(path: string): string[] {
  const segments: string[] = [];
  if (path === '/') return segments;
  let start = path.startsWith('/') ? 1 : 0;
  for (let end; (end = path.indexOf('/', start)) >= 0; start = end + 1) segments.push(path.slice(start, end));
  segments.push(path.slice(start));
  return segments;
}

/**
 * Every list of decoded segments that some router makes of an unusual path, the most literal first.
 * For a usual path it is undefined: there is one reading, which `segmentsOf` gives.
 */
export function readingsOf(path: string): string[][] | undefined {
  if (path.startsWith('/') && !UNUSUAL.test(path)) return undefined;
  const readings = [decodeAll(segmentsOf(path)).filter(Boolean)];
  // Some routers end the path at its first semicolon.
  if (path.includes(';')) readings.push(decodeAll(segmentsOf(path.slice(0, path.indexOf(';')))).filter(Boolean));
  if (!DISPUTED_BOUNDS.test(path)) return readings;
  // URL parsers keep empty segments while they resolve dots, and take what follows a leading // for a host.
  const asUrl = path.replace(/^[/\\]{2,}[^/\\]*/, '').split(/[/\\]/);
  for (const segments of [path.split(/[/\\]+/), path.split(/(?:[/\\]|%2f|%5c)+/i), asUrl]) {
    readings.push(withoutDots(decodeAll(segments)));
  }
  return readings;
}

/** Segments without their escapes and `;parameters`. */
export function decodeAll(segments: readonly string[]): string[] {
  return segments.map((segment) => {
    const semicolon = segment.indexOf(';');
    const bare = semicolon < 0 ? segment : segment.slice(0, semicolon);
    // Routers reject a malformed escape or leave it as it is. Testing first spares the cost of a throw.
    return bare.includes('%') && WELL_ESCAPED.test(bare) ? decodeURIComponent(bare) : bare;
  });
}

function withoutDots(segments: string[]): string[] {
  const resolved: string[] = [];
  for (const segment of segments) {
    if (segment === '..') resolved.pop();
    else if (segment !== '.') resolved.push(segment);
  }
  return resolved.filter(Boolean);
}
