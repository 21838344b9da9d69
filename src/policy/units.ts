// Quantities as people type them. Each parser throws a RangeError that names the cause.
import { clockFaceOf } from '../rate/calendar.ts';
import type { Rate } from './policy.ts';
import { quote } from './wording.ts';

// Thousands may be grouped. A comma before anything but three digits is ambiguous, so it fails.
const NUMBER = String.raw`\+?(?:[1-9]\d{0,2}(?:[,_' ]\d{3})+|\d+)(?:\.\d+)?(?:e[+-]?\d+)?|\.\d+`;
const QUANTITY = new RegExp(`^(${NUMBER}) ?([a-z%]*)$`);
const DURATION_PART = new RegExp(`(${NUMBER}) ?([a-z]+) ?`, 'y');
const RATE = /^(.+?) ?(?:req(?:uest)?s?|calls?|r)? ?(?:\/|(?<![a-z])(?:per|every|an?)(?= )) ?(.+)$/;
const LONGEST_TEXT = 64;

const DAY_MS = 86_400_000;
const TIME_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|millis|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, DAY_MS],
  [/^(w|wks?|weeks?)$/, 7 * DAY_MS],
  [/^(mo|months?)$/, 30 * DAY_MS],
  [/^(y|yrs?|years?)$/, 365 * DAY_MS],
];

/** `20ms`, `1.5 s`, `1h 30m`. A value of type number is milliseconds; text needs its unit. */
export function parseDuration(value: unknown): number {
  const text = tidy(value);
  const ms = typeof value === 'number' ? value : text === '0' ? 0 : durationOf(text);
  if (ms >= 0 && ms <= Number.MAX_SAFE_INTEGER) return ms;
  if (quantityOf(text).unit === '' && typeof value === 'string')
    throw invalid(value, 'has no unit. Add ms, s, min, h or d');
  throw invalid(value, 'is not a duration. Write it like 250ms, 10s, 5min, 1h or 30d');
}

/** `100/s`, `5 / minute`, `10 per 15 min`, `1,000/h`, `50 rps`. The count is whole: `0.5/s` is one in two seconds. */
export function parseRate(value: unknown): Rate {
  const text = tidy(value).replace(/ ?[rq]p([smh])$/, '/$1');
  const [, amount = '', window = ''] = RATE.exec(text) ?? [];
  refuseAmbiguous(value, amount);
  const count = countOf(amount);
  const windowMs = durationOf(/^[a-z]/.test(window) ? `1${window}` : window);
  if (count === 0) throw invalid(value, 'allows nothing. The count must be above zero');
  if (count <= Number.MAX_SAFE_INTEGER && windowMs >= 1 && windowMs <= Number.MAX_SAFE_INTEGER) {
    const period = /^(?:1 ?)?(?:(mo)|y)[a-z]*$/.exec(window);
    if (Number.isInteger(count))
      return period ? { count, windowMs, period: period[1] ? 'month' : 'year' } : { count, windowMs };
    const whole = Math.ceil(count);
    const stretchedMs = Math.round((windowMs * whole) / count);
    if (stretchedMs <= Number.MAX_SAFE_INTEGER) return { count: whole, windowMs: stretchedMs };
  }
  if (countOf(text) >= 0) throw invalid(value, 'has no period. Write it like 100/s or 5/min');
  throw invalid(value, 'is not a rate. Write it like 100/s, 5/min, 10/15min or 1000/h');
}

/** `20000`, `20,000`, `20k`. */
export function parseCount(value: unknown, least = 1, most = Number.MAX_SAFE_INTEGER): number {
  refuseAmbiguous(value, tidy(value));
  const count = countOf(tidy(value));
  if (Number.isInteger(count) && count >= least && count <= most) return count;
  const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  throw invalid(value, `is not a whole number ${range}`);
}

/** `512MiB`, `512Mi` and `2G` as Kubernetes reads them: powers of 1,024 with the `i`, of 1,000 without. */
export function parseBytes(value: unknown): number {
  const { amount, unit } = quantityOf(tidy(value));
  const [, prefix, binary] = /^(?:([kmgt])(i)?)?(?:b|bytes?)?$/.exec(unit ?? '?') ?? [undefined, '?'];
  const bytes = Math.round(amount * (binary ? 1024 : 1000) ** (prefix ? 'kmgt'.indexOf(prefix) + 1 : 0));
  if (prefix !== '?' && bytes >= 1 && bytes <= Number.MAX_SAFE_INTEGER) return bytes;
  throw invalid(value, 'is not a size. Write it like 64KiB, 512MiB or 2GB');
}

/** `85%` or `0.85`, above zero and at most one. */
export function parseShare(value: unknown): number {
  const { amount, unit } = quantityOf(tidy(value));
  const share = unit === '%' || unit === 'percent' ? amount / 100 : unit === '' ? amount : NaN;
  if (share > 0 && share <= 1) return share;
  throw invalid(value, 'is not a share above 0% and up to 100%. Write it like 85%');
}

/** `600m`, `1.5` or `2 cores`. */
export function parseCores(value: unknown): number {
  const { amount, unit = '?' } = quantityOf(tidy(value));
  const cores = /^m(illicores?)?$/.test(unit) ? amount / 1000 : /^(cores?|v?cpus?)?$/.test(unit) ? amount : NaN;
  if (cores > 0 && cores < Infinity) return cores;
  throw invalid(value, 'is not an amount of CPU. Write it like 600m, 1.5 cores or 85%');
}

/** `Europe/Paris`, in any case. */
export function parseTimeZone(value: unknown): string {
  try {
    // Newer versions of Node also take an offset, which would not follow daylight saving.
    if (/^\s*[a-z]/i.test(String(value))) return clockFaceOf(String(value).trim()).resolvedOptions().timeZone;
  } catch {
    // Said below.
  }
  throw invalid(value, 'is not a time zone. Write it like Europe/Paris, America/New_York or UTC');
}

/** How long a key is blocked, in whole milliseconds. */
export function parseBlockDuration(value: unknown): number {
  const ms = Math.ceil(parseDuration(value));
  if (ms >= 1 && ms <= 100 * 365 * DAY_MS) return ms;
  throw invalid(value, 'is not a time to block for. It must be from 1ms to 100 years');
}

export function parseFlag(value: unknown): boolean {
  const text = tidy(value);
  if (/^(true|yes|y|on|1)$/.test(text)) return true;
  if (/^(false|no|n|off|0)$/.test(text)) return false;
  throw invalid(value, 'is neither true nor false');
}

/** The shortest exact spelling that `parseDuration` reads back. */
export function formatDuration(ms: number): string {
  const units = { d: DAY_MS, h: 3_600_000, min: 60_000, s: 1000 };
  const [name, size] = Object.entries(units).find(([, unitMs]) => ms > 0 && ms % unitMs === 0) ?? ['ms', 1];
  return `${ms / size}${name}`;
}

export function formatRate(rate: Rate): string {
  return `${rate.count}/${rate.period ?? formatDuration(rate.windowMs).replace(/^1(?=[a-z])/, '')}`;
}

/** Lower case with single plain spaces. Text too long to be a quantity becomes empty, which nothing accepts. */
function tidy(value: unknown): string {
  const text = typeof value === 'object' || typeof value === 'function' ? '' : String(value);
  return text.length > LONGEST_TEXT ? '' : text.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim();
}

function numberOf(digits: string | undefined): number {
  return Number(digits?.replace(/[,_' ]/g, ''));
}

function quantityOf(text: string): { amount: number; unit: string | undefined } {
  const [, digits, unit] = QUANTITY.exec(text) ?? [];
  return { amount: numberOf(digits), unit };
}

function countOf(text: string): number {
  const { amount, unit } = quantityOf(text);
  return unit === '' ? amount : unit === 'k' ? Number((amount * 1000).toPrecision(15)) : NaN;
}

function durationOf(text: string): number {
  let ms = 0;
  DURATION_PART.lastIndex = 0;
  do {
    const [, digits, unit = ''] = DURATION_PART.exec(text) ?? [];
    ms += numberOf(digits) * (TIME_UNITS.find(([names]) => names.test(unit))?.[1] ?? NaN);
  } while (ms >= 0 && DURATION_PART.lastIndex < text.length);
  return Number(ms.toPrecision(15));
}

/** Much of the world writes a thousand as 1.000. */
function refuseAmbiguous(value: unknown, count: string): void {
  if (typeof value !== 'string' || !/^[1-9]\d{0,2}\.\d{3}$/.test(count)) return;
  throw invalid(value, 'has a dot that could mark decimals or thousands. Write the count without it');
}

function invalid(value: unknown, cause: string): RangeError {
  return new RangeError(`${quote(value)} ${cause}.`);
}
