// Option parsers for the commands that make load.
import { parseDuration, parseRate } from '../../policy/units.ts';
import { MAX_DURATION_MS, MAX_RATE_PER_SECOND } from './plan.ts';

/** `500`, `500/s` or `30000/min`, as whole requests a second. */
export function parseLoadRate(text: string): number {
  const { count, windowMs } = parseRate(/^[\d,._]+k?$/i.test(text) ? `${text}/s` : text);
  const perSecond = (count * 1000) / windowMs;
  if (perSecond >= 1 && perSecond <= MAX_RATE_PER_SECOND) return Math.ceil(perSecond);
  throw new RangeError(`The rate must be from 1 to ${MAX_RATE_PER_SECOND} a second.`);
}

export function parseLoadDuration(text: string): number {
  const ms = parseDuration(text);
  if (ms >= 1 && ms <= MAX_DURATION_MS) return ms;
  throw new RangeError('The time must be from 1ms to 1h.');
}
