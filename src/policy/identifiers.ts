// Tells the words of a route from the values in it. In doubt a segment is a value, since it may be a secret.

const LONGEST_WORD = 64;
const VALUE_SHAPES = new RegExp(
  [
    /[^\p{L}\p{M}\d._:$~-]/u, // e-mail addresses, base64, markup
    /^[-.]?\d(?![a-z]{1,3}$)/u, // numbers, dates and most hashes, but not 2fa
    /(?:\d\D*){3}/u, // more digits than v1beta2 or base64 have
    /[-_:]\d+$/u, // order-7
    /(?:-[^-]*){3}/u, // a-title-as-a-slug
    /^[a-fA-F\d]{8,}$/u,
    /[a-z]{25}|[A-Z]{20}/u,
  ]
    .map((shape) => shape.source)
    .join('|'),
  'u',
);
const SHORT_WORD = /^(?:[a-z]{1,7}|(?=.*[g-z])[a-z]{8,9})$/;
const GRPC_SERVICE = /^(?:[a-z][a-z\d_]*\.)+[A-Z]\w*$/;
const LONG_RUNS = /[a-z\d]{10,}/gi;

export function isIdentifier(segment: string): boolean {
  if (SHORT_WORD.test(segment)) return false;
  if (segment.length > LONGEST_WORD || plainIdentifierEnd(segment, 0) > 0) return true;
  // The digits in a name such as acme.v1beta2.S3Service add up to more than one word may have.
  if (GRPC_SERVICE.test(segment)) return segment.split('.').some(isIdentifier);
  if (VALUE_SHAPES.test(segment)) return true;
  if (segment.length >= 16 && /[a-z]/.test(segment) && count(segment, /[A-Z]/g) >= segment.length * 0.3) return true;
  return segment.length >= 10 && (segment.match(LONG_RUNS)?.some(looksRandom) ?? false);
}

/**
 * Where the segment that begins at `start` ends, if it is of the commonest kind of identifier, or else 0.
 * That is a number, or letters, digits, hyphens and underscores with three digits or three hyphens among them.
 */
export function plainIdentifierEnd(target: string, start: number): number {
  let digits = 0;
  let hyphens = 0;
  let end = start;
  for (; end < target.length; end++) {
    const code = target.charCodeAt(end);
    if (code >= 48 && code <= 57) digits++;
    else if (code === 45) hyphens++;
    else if (code === 47 || code === 63) break;
    else if (code !== 95 && ((code | 32) < 97 || (code | 32) > 122)) return 0;
  }
  return digits >= 3 || hyphens >= 3 || (digits > 0 && digits === end - start) ? end : 0;
}

/** Words, even joined in camel case, have vowels, change case seldom and keep digits at their ends. */
function looksRandom(run: string): boolean {
  return (
    count(run, /[aeiouy]/gi) < run.length / 5 ||
    count(run, /[a-z][A-Z]/g) >= run.length * 0.3 ||
    count(run, /[A-Z]{2}[a-z]/g) >= 2 ||
    /[^aeiouy\d]{7}|[a-z]{3}\d+[a-z]+\d/i.test(run) ||
    (run.length >= 16 && /\d[a-z]/i.test(run))
  );
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
