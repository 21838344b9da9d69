// The ways in which routers read one request target.

const ABSOLUTE_FORM = /^[a-z][a-z\d+.-]*:\/\/(?:[^/?#\\]*@)?([^/?#\\]*)/i;
// A path without these is read alike by every router, and needs no folding.
const NEEDS_FOLDING = /[^a-z\d/_.~:@=,+-]|\/[/.]/;
// Routers disagree on where the segments of a path with these begin and end.
const AMBIGUOUS = /\/\/|\\|%2f|%5c|%00|(?:^|\/)(?:\.|%2e){1,2}(?:$|[/;])/i;

/** The host in an absolute-form target, as in `GET http://host/path`. */
export function targetHost(target: string): string | undefined {
  return ABSOLUTE_FORM.exec(target)?.[1];
}

/** The path of a target, as it was sent. */
export function targetPath(target: string): string {
  const rest = target.startsWith('/') ? target : target.replace(ABSOLUTE_FORM, '');
  const end = rest.search(/[?#]/);
  return (end < 0 ? rest : rest.slice(0, end)) || '/';
}

/** The segments as they were sent, or undefined if routers would not agree on them. */
export function sureSegments(path: string): string[] | undefined {
  return path.startsWith('/') && !AMBIGUOUS.test(path) ? path.slice(1).split('/') : undefined;
}

/** Every list of folded segments that some router makes of `path`. The first is the most normalised. */
export function readingsOf(path: string): string[][] {
  if (!NEEDS_FOLDING.test(path)) return [split(path, '/')];
  const kept = split(path, '/').map(foldSegment).filter(Boolean);
  if (!AMBIGUOUS.test(path)) return [kept];
  const bySlashes = split(path, /[/\\]/).map(foldSegment);
  const byAll = split(path, /[/\\]|%2f|%5c/i).map(foldSegment);
  // URL parsers keep empty segments while they resolve dots, and take what follows a leading // for a host.
  const asUrl = path.replace(/^[/\\]{2,}[^/\\]*/, '').split(/[/\\]/);
  return [withoutDots(byAll), withoutDots(bySlashes), withoutDots(asUrl.map(foldSegment)), kept];
}

/** One spelling for a segment: decoded, in lower case, and without `;parameters`. */
export function foldSegment(segment: string): string {
  const semicolon = segment.indexOf(';');
  const bare = semicolon < 0 ? segment : segment.slice(0, semicolon);
  return (bare.includes('%') ? decode(bare) : bare).toLowerCase();
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function split(path: string, separator: string | RegExp): string[] {
  return path.split(separator).filter(Boolean);
}

function withoutDots(segments: string[]): string[] {
  const resolved: string[] = [];
  for (const segment of segments) {
    if (segment === '..') resolved.pop();
    else if (segment !== '.') resolved.push(segment);
  }
  return resolved.filter(Boolean);
}
